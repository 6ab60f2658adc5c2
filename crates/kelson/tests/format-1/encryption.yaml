# The key of the fixture's one Secret. It protects nothing.
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - aesgcm: {keys: [{name: fixture, secret: AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA}]}
