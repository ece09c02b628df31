# Written by `make manifests`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imageprofiles.stowage.dev
  labels:
    app.kubernetes.io/name: stowage
spec:
  group: stowage.dev
  scope: Cluster
  names:
    kind: ImageProfile
    listKind: ImageProfileList
    plural: imageprofiles
    singular: imageprofile
    shortNames:
    - imgp
    categories:
    - stowage
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Images
      type: string
      jsonPath: .spec.images
    - name: Architecture
      type: string
      jsonPath: .spec.properties.hw_architecture
    - name: Properties
      type: string
      jsonPath: .spec.properties
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: An ImageProfile gives Glance's image properties to the pods that run certain container images.
        type: object
        required:
        - spec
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
            description: The images and their properties.
            type: object
            required:
            - images
            properties:
              images:
                description: Container image references, where * stands for any text.
                type: array
                minItems: 1
                maxItems: 256
                x-kubernetes-list-type: set
                items:
                  type: string
                  minLength: 1
                  maxLength: 1024
              properties:
                description: Image properties, such as hw_architecture. A pod's stowage.dev/image-properties are laid
                  over them.
                type: object
                maxProperties: 256
                additionalProperties:
                  type: string
                  maxLength: 1024
                x-kubernetes-validations:
                - rule: self.all(key, size(key) >= 1 && size(key) <= 255)
                  message: a key has 1 to 255 characters
