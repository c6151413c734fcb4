---
argument_specs:
  main:
    short_description: Put a verified snapshot of the model on every host
    description:
      - Downloads the model from the Hub, or adopts a copy that the site already has, and checks every file.
      - One host downloads, and the others get the files from each other.
      - Leaves the fact C(model_weights_staged).
    options:
      model_weights_repo:
        description: The repository on the Hub, as C(owner/name). The profile sets it.
        type: str
      model_weights_revision:
        description:
          - A branch, a tag or a commit.
          - A branch or tag is resolved once for the whole fleet, and kept until O(model_weights_update) is set.
        type: str
        default: main
      model_weights_update:
        description: Ask again which commit the branch or tag names, and move to it. Meant for one run, with C(-e).
        type: bool
        default: false
      model_weights_deep_check:
        description: Hash every file again, and replace those that are damaged. Meant for one run, with C(-e).
        type: bool
        default: false
      model_weights_dest:
        description: The directory that holds snapshots and their manifests. Unset, it is C(models) under the root.
        type: path
      model_weights_source:
        description:
          - A model directory or a Hub cache on the host, to serve in place of a download.
          - It is hashed once and never written to. Hosts that lack it get a copy from one that has it.
        type: path
      model_weights_offline:
        description: Never contact the Hub. One host must have the snapshot already, or in O(model_weights_source).
        type: bool
        default: false
      model_weights_include:
        description: Shell patterns of the files to keep, such as C(*.safetensors). Empty means every file.
        type: list
        elements: str
        default: []
      model_weights_exclude:
        description: Shell patterns of the files to leave out, such as C(onnx/*).
        type: list
        elements: str
        default: []
      model_weights_endpoint:
        description: The URL of a mirror of the Hub. Unset, it is the host's E(HF_ENDPOINT), or else huggingface.co.
        type: str
      model_weights_token:
        description: An access token, for a private or gated repository. Unset, the host's own login is used, if any.
        type: str
        no_log: true
      model_weights_environment:
        description: Environment variables for the download, such as E(HTTPS_PROXY) or E(SSL_CERT_FILE).
        type: dict
