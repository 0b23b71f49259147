# yaml-language-server: $schema=../orchestrator/schemas/inventory.schema.json
#
# Copy this beside your suite, and put your own devices in it.
devices:
  pi5:
    url: ssh://bench@pi5.lab
    identity_file: ~/.ssh/id_ed25519
    tags: [boards]
  pixel8:
    url: adb://0123456789ABCDEF
    tags: [phones]
