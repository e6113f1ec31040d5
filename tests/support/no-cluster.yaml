# The context is missing on purpose. With an empty file, kubectl and helm would try localhost:8080.
apiVersion: v1
kind: Config
current-context: this-test-was-given-no-cluster
