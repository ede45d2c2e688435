# Two nodes on one Valkey. It needs a Secret named weir, with WEIR_ADMIN_KEY, VALKEY_PASSWORD and providers' keys.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - gateway.yaml
  - valkey.yaml

configMapGenerator:
  - name: weir
    files: [weir.yaml]

# Add newName, with the place that you pushed the image to.
images:
  - name: weir
    newTag: 0.1.0
