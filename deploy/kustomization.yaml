# See docs/deploy.md. The namespace, and the Secret "blinklist" in it, must exist.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: blinklist
resources:
  - kubernetes/nats.yaml
  - kubernetes/nodes.yaml
  - kubernetes/services.yaml
configMapGenerator:
  - name: nats
    files: [nats.conf]
images:
  # Set these to the image that you have built and pushed.
  - name: blinklist
    newName: blinklist
    newTag: latest
