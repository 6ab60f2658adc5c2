# Trust bundles, requests for the certificates of pods, and storage migrations. The keys were thrown away.
- since: "1.37"
  anchors:
  - &authority "-----BEGIN CERTIFICATE-----\nMIHuMIGhoAMCAQICFEZUe+QoHrePmvb64/zYxNTU10oZMAUGAytlcDAMMQowCAYD\nVQQDDAFhMCAXDTI2MTIzMTA3MTAzM1oYDzIxMjYxMjA3MDcxMDMzWjAMMQowCAYD\nVQQDDAFhMCowBQYDK2VwAyEADwo1touG+n7UMM6xTtk0Ct/UU+D2/oVpyWLcZGHC\nzA+jEzARMA8GA1UdEwEB/wQFMAMBAf8wBQYDK2VwA0EAJMD5byzHGHMWwm5JxY9K\nE5p+wDxwNG22JD7YJUuUkd8pCbRu2fdWB3iXDosr6C3S5Lb0RCGMYLEDAUP+nqdj\nDQ==\n-----END CERTIFICATE-----\n"
  - &leaf "-----BEGIN CERTIFICATE-----\nMIHoMIGboAMCAQICFG4J8c/0+bRbIrJrCbJyF+S+NM2VMAUGAytlcDAMMQowCAYD\nVQQDDAFhMCAXDTI2MTIzMTA3MTAzNFoYDzIxMjYxMjA3MDcxMDM0WjAMMQowCAYD\nVQQDDAFhMCowBQYDK2VwAyEAsVUWHAq45aEEEWfUlm4YgP1kXWa2Ej2NfUCo5Bew\nBTmjDTALMAkGA1UdEwQCMAAwBQYDK2VwA0EAjnqLKQV6IiWwstdicT4up1DqtmAb\nocGtmvTnOY/uEcHkY7KXCLBz4Vd44Bk8f0M3GaTYlX8DPJtvVCoIc/LtCg==\n-----END CERTIFICATE-----\n"
  - &bundle
    post: /apis/certificates.k8s.io/v1/clustertrustbundles?dryRun=All
    body: {metadata: {name: a}, spec: {trustBundle: *authority}}
  - &request
    post: /apis/certificates.k8s.io/v1/namespaces/$NS/podcertificaterequests?dryRun=All
    only: [details, spec.maxExpirationSeconds]
    body:
      metadata: {name: a}
      spec:
        signerName: example.com/a
        podName: a
        podUID: a
        serviceAccountName: a
        serviceAccountUID: a
        nodeName: a
        nodeUID: a
        stubPKCS10Request: MH8wMwIBADAAMCowBQYDK2VwAyEAsVUWHAq45aEEEWfUlm4YgP1kXWa2Ej2NfUCo5BewBTmgADAFBgMrZXADQQBEnhKaf221yEI4G6Cj7a+Kn4VQhmYMd4EUrQawBtcuEhPHVx1jE/EpUzbGHh85ZiKMXz8XmYQThh//58qXzDEE
  - &small-key MIIBPzCBqQIBADAAMIGfMA0GCSqGSIb3DQEBAQUAA4GNADCBiQKBgQDK0AslTpcAHLjUTmOPBl5yDpGeLNo+OBOmf9sDELcvfFMLsyb9t+EJbe6LXFy29sCU4bH1eRlVZCcBq5XiPeLEly/8fLQ9Oq3lcgIxUa/eyCSdxMIsWj9TCOWXjesa31MO9u7H5gJjW/llHeRnM8M9ZZfIvKOQ1dV6sOn6hK6tcwIDAQABoAAwDQYJKoZIhvcNAQELBQADgYEAX8KcHrEJuUP6iLtHXJVM4qVOiDmVUK5PzeW/wxseN56Ttz6+WusEDHfr3a7tI+lZtlXbxMM6eKqDNIM4vMXTyoizzWcxL4hXVa7jQnEL297Re3F+kPX/u8M4GLPYC6SiKqEBRI+egyCm6waa5jZEpdVXKmosAasWehrnsIXWi4c=
  - &denied {type: Denied, status: "True", reason: Tried, lastTransitionTime: &time "2020-01-01T00:00:00Z"}
  - &issued {<<: *denied, type: Issued}
  - &answer {patch: /apis/certificates.k8s.io/v1/namespaces/$NS/podcertificaterequests/a/status, type: merge, only: [details, status]}
  - &progress {patch: /apis/storagemigration.k8s.io/v1/storageversionmigrations/a/status, type: merge, only: [details, status]}
  - &row {get: /apis/storagemigration.k8s.io/v1/storageversionmigrations/a, accept: &table "application/json;as=Table;g=meta.k8s.io;v=v1", only: [rows.0.cells]}

- name: a trust bundle holds distinct authorities and nothing else
  steps:
  - {<<: *bundle, only: [details, spec], save: {PEM: spec.trustBundle}}
  - {<<: *bundle, edit: {spec.trustBundle: "a comment\n${PEM}and another"}, only: [details]}
  - {<<: *bundle, edit: {spec.trustBundle: "${PEM}${PEM}"}, code: 422}
  - {<<: *bundle, edit: {spec.trustBundle: *leaf}, code: 422}
  - {<<: *bundle, edit: {spec.trustBundle: "${PEM}-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"}, code: 422}
  - {<<: *bundle, edit: {spec.trustBundle: "${PEM}-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"}, code: 422}
  - {<<: *bundle, edit: {spec.trustBundle: "-----BEGIN CERTIFICATE-----\nName: a\n\nMIHuMIGhoAMCAQICFEZUe+QoHrePmvb64/zYxNTU10oZMAUGAytlcDAMMQowCAYD\nVQQDDAFhMCAXDTI2MTIzMTA3MTAzM1oYDzIxMjYxMjA3MDcxMDMzWjAMMQowCAYD\nVQQDDAFhMCowBQYDK2VwAyEADwo1touG+n7UMM6xTtk0Ct/UU+D2/oVpyWLcZGHC\nzA+jEzARMA8GA1UdEwEB/wQFMAMBAf8wBQYDK2VwA0EAJMD5byzHGHMWwm5JxY9K\nE5p+wDxwNG22JD7YJUuUkd8pCbRu2fdWB3iXDosr6C3S5Lb0RCGMYLEDAUP+nqdj\nDQ==\n-----END CERTIFICATE-----\n"}, code: 422}

- name: a trust bundle is named after its signer
  steps:
  - {<<: *bundle, edit: {metadata.name: "example.com:a:b"}, code: 422}
  - {<<: *bundle, edit: {metadata.name: "example.com:a:", spec.signerName: example.com/a}, code: 422}
  - {<<: *bundle, edit: {metadata: {generateName: "example.com:a:b-"}, spec.signerName: example.com/a}, only: [details]}
  - {<<: *bundle, edit: {metadata: {generateName: "example.com:a:"}, spec.signerName: example.com/a}, code: 422, only: [details.causes]}
  - {<<: *bundle, edit: {metadata.name: "kubernetes.io:legacy-unknown:a", spec.signerName: kubernetes.io/legacy-unknown}, only: [details]}

- name: the key and lifetime that a pod may ask for
  steps:
  - {<<: *request, edit: {spec.stubPKCS10Request: *small-key}, code: 422}
  - {<<: *request, edit: {spec.stubPKCS10Request: MH8wMwIBADAAMCowBQYDK2VwAyEAsVUWHAq45aEEEWfUlm4YgP1kXWa2Ej2NfUCo5BewBTmgADAFBgMrZXADQQBEnhKaf221yEI4G6Cj7a+Kn4VQhmYMd4EUrQawBtcuEhPHVx1jE/EpUzbGHh85ZiKMXz8XmYQThh//58AAAAAA}, code: 422}
  - {<<: *request, edit: {spec.maxExpirationSeconds: 3599}, code: 422}
  - {<<: *request, edit: {spec.maxExpirationSeconds: 7862400}}
  - {<<: *request, edit: {spec.maxExpirationSeconds: 7862401}, code: 422}
  - {<<: *request, edit: {spec.maxExpirationSeconds: 86401, spec.signerName: a.kubernetes.io/a}, code: 422}
  - {<<: *request, edit: {spec.unverifiedUserAnnotations: {Example.com/A: b}}}

- name: a signer answers a pod's request once
  steps:
  - {<<: *request, post: /apis/certificates.k8s.io/v1/namespaces/$NS/podcertificaterequests}
  - {get: "/apis/certificates.k8s.io/v1/namespaces/$NS/podcertificaterequests?fieldSelector=spec.nodeName=a", accept: *table, only: [rows.0.cells]}
  - {<<: *answer, body: {status: {certificateChain: *leaf}}, code: 422}
  - {<<: *answer, body: {status: {conditions: [*denied, *issued]}}, code: 422}
  - {<<: *answer, body: {status: {conditions: [*issued], certificateChain: *authority}}, code: 422}
  - {<<: *answer, body: {status: {conditions: [*issued], certificateChain: *leaf}}, code: 422}
  - {<<: *answer, body: {status: {conditions: [*issued], certificateChain: *leaf, notBefore: *time, notAfter: *time, beginRefreshAt: *time}}, code: 422}
  - {<<: *answer, body: {metadata: {labels: {a: b}}, status: {conditions: [*denied]}}, only: [details, status, metadata.labels]}
  - {<<: *answer, body: {status: {conditions: [{<<: *denied, type: Failed}]}}, code: 422}

- name: a migration ends once
  steps:
  - {post: /apis/storagemigration.k8s.io/v1/storageversionmigrations, body: {metadata: {name: a}, spec: {resource: {resource: pods}}}}
  - *row
  - {<<: *progress, body: {status: {resourceVersion: "0"}}, code: 422}
  - {<<: *progress, body: {status: {resourceVersion: "07"}}, code: 422}
  - {<<: *progress, body: {status: {resourceVersion: "7", conditions: [&running {<<: *denied, type: Running}]}}}
  - {<<: *progress, body: {status: {resourceVersion: "8"}}, code: 422}
  - {<<: *progress, body: {status: {conditions: [*running, &succeeded {<<: *denied, type: Succeeded}]}}}
  - {<<: *progress, body: {status: {conditions: [{<<: *running, status: "False"}, *succeeded]}}}
  - *row
  - {<<: *progress, body: {status: {conditions: [*running]}}, code: 422}
