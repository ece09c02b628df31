apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: flavors.stowage.dev
  labels:
    app.kubernetes.io/name: stowage
spec:
  group: stowage.dev
  scope: Cluster
  names:
    kind: Flavor
    listKind: FlavorList
    plural: flavors
    singular: flavor
    shortNames: [flv]
    categories: [stowage]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: vCPUs, type: integer, jsonPath: .spec.vcpus}
        - {name: RAM, type: string, jsonPath: .spec.ram}
        - {name: Disk, type: string, jsonPath: .spec.disk}
        - {name: Namespaces, type: string, jsonPath: .spec.namespaces}
        - {name: Extra-Specs, type: string, jsonPath: .spec.extraSpecs, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: >-
            A Flavor is a named size with extra specs. A pod takes it with the annotation
            stowage.dev/flavor, and then counts as the larger of the Flavor and its own requests.
          type: object
          required: [spec]
          properties:
            apiVersion:
              description: The schema version of this object.
              type: string
            kind:
              description: The kind of this object.
              type: string
            metadata:
              type: object
            spec:
              description: The size, which is immutable, the extra specs, and who may use it.
              type: object
              required: [vcpus, ram]
              x-kubernetes-validations:
                - rule: has(self.disk) == has(oldSelf.disk)
                  message: a Flavor's sizes are immutable; create another Flavor
                  fieldPath: .disk
              properties:
                vcpus:
                  description: Virtual CPUs.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 1000000
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: a Flavor's sizes are immutable; create another Flavor
                ram:
                  description: Memory, such as 4Gi.
                  x-kubernetes-int-or-string: true
                  anyOf: [{type: integer}, {type: string}]
                  minimum: 0
                  maxLength: 32
                  pattern: '^[0-9]+(\.[0-9]+)?([KMGTPE]i|[kMGTPE]|[eE][0-9]{1,2})?$'
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: a Flavor's sizes are immutable; create another Flavor
                    - rule: >-
                        type(self) == int ? self >= 1000000 :
                        isQuantity(self) && !quantity(self).isLessThan(quantity('1M'))
                      message: ram is a quantity of at least 1M, such as 4Gi; a bare number means bytes
                disk:
                  description: Ephemeral storage, such as 20Gi.
                  x-kubernetes-int-or-string: true
                  anyOf: [{type: integer}, {type: string}]
                  minimum: 0
                  maxLength: 32
                  pattern: '^[0-9]+(\.[0-9]+)?([KMGTPE]i|[kMGTPE]|[eE][0-9]{1,2})?$'
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: a Flavor's sizes are immutable; create another Flavor
                extraSpecs:
                  description: Nova's extra specs, such as hw:numa_nodes. A pod's stowage.dev/extra-specs are laid over them.
                  type: object
                  maxProperties: 256
                  additionalProperties:
                    type: string
                    maxLength: 1024
                  x-kubernetes-validations:
                    - rule: self.all(key, size(key) >= 1 && size(key) <= 255)
                      message: a key has 1 to 255 characters
                namespaces:
                  description: >-
                    Makes the Flavor private: only these namespaces' pods may name it. An empty list closes it to
                    all. Without this field it is public.
                  type: array
                  maxItems: 10000
                  x-kubernetes-list-type: set
                  items:
                    type: string
                    maxLength: 63
                    pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
