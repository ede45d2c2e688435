# The Kubernetes manifests, in a mesh of sidecars that leaves timeouts, retries and ejection to Weir.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../kubernetes
  - traffic.yaml

patches:
  - path: sidecars.yaml
