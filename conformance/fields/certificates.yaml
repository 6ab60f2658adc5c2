anchors:
- &v1 certificates.k8s.io/v1

trustbundle:
  apiVersion: *v1
  kind: ClusterTrustBundle
  metadata: {name: "example.com:a:b"}
  spec:
    signerName: example.com/a
    trustBundle: |
      -----BEGIN CERTIFICATE-----
      MIHuMIGhoAMCAQICFEZUe+QoHrePmvb64/zYxNTU10oZMAUGAytlcDAMMQowCAYD
      VQQDDAFhMCAXDTI2MTIzMTA3MTAzM1oYDzIxMjYxMjA3MDcxMDMzWjAMMQowCAYD
      VQQDDAFhMCowBQYDK2VwAyEADwo1touG+n7UMM6xTtk0Ct/UU+D2/oVpyWLcZGHC
      zA+jEzARMA8GA1UdEwEB/wQFMAMBAf8wBQYDK2VwA0EAJMD5byzHGHMWwm5JxY9K
      E5p+wDxwNG22JD7YJUuUkd8pCbRu2fdWB3iXDosr6C3S5Lb0RCGMYLEDAUP+nqdj
      DQ==
      -----END CERTIFICATE-----
certificate-for-pod:
  apiVersion: *v1
  kind: PodCertificateRequest
  spec:
    signerName: example.com/a
    podName: a
    podUID: a
    serviceAccountName: a
    serviceAccountUID: a
    nodeName: a
    nodeUID: a
    unverifiedUserAnnotations: {example.com/a: b}
    stubPKCS10Request: MH8wMwIBADAAMCowBQYDK2VwAyEAsVUWHAq45aEEEWfUlm4YgP1kXWa2Ej2NfUCo5BewBTmgADAFBgMrZXADQQBEnhKaf221yEI4G6Cj7a+Kn4VQhmYMd4EUrQawBtcuEhPHVx1jE/EpUzbGHh85ZiKMXz8XmYQThh//58qXzDEE
  status: {conditions: [{type: Denied, status: "True", reason: Tried, message: checked, lastTransitionTime: "2020-01-01T00:00:00Z"}]}
