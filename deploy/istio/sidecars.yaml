apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir
spec:
  template:
    metadata:
      labels:
        sidecar.istio.io/inject: "true"
      annotations:
        # Weir needs Valkey to start, and streams and their settlements need the proxy until Weir has drained.
        proxy.istio.io/config: |
          holdApplicationUntilProxyStarts: true
          terminationDrainDuration: 330s
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: valkey
spec:
  template:
    metadata:
      labels:
        sidecar.istio.io/inject: "true"
