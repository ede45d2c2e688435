apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: weir
spec:
  hosts: [weir]
  http:
    # It has no timeout: one would cover the whole of a stream, and cut a long answer that is paid for.
    - route:
        - destination:
            host: weir
            port: {number: 4000}
      # Istio retries unless told not to. Weir has already, and a call that is sent again is billed again.
      retries: {attempts: 0}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata:
  name: weir
spec:
  host: weir
  # It has no outlierDetection: a provider's outage would eject every healthy pod that reports it.
  trafficPolicy:
    loadBalancer: {simple: LEAST_REQUEST}
    connectionPool:
      http:
        # For connections with no request. It is under server.idle_timeout, so the proxy closes them first.
        idleTimeout: 60s
        h2UpgradePolicy: DO_NOT_UPGRADE
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata:
  name: valkey
spec:
  host: valkey
  trafficPolicy:
    connectionPool:
      tcp:
        idleTimeout: 0s  # A node's connections may be quiet for hours.
