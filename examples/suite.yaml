# yaml-language-server: $schema=../orchestrator/schemas/suite.schema.json
#
# Exports two Hugging Face models for XNNPACK in fp32 and int8, measures them on this machine, and
# checks their outputs against eager PyTorch:
#
#   pip install '.[export]' torch==2.13.0 executorch==1.5.1     # in a clone of ptebench
#   orchestrate examples/suite.yaml
models:
  - export: hf:microsoft/resnet-50
    name: resnet50
  - export: hf:sentence-transformers/all-MiniLM-L6-v2
    name: minilm

backends: xnnpack
precisions: [fp32, int8]
threads: 1
devices: local

budgets:
  latency: 1 s
  load_time: 5 s
  peak_memory: 500 MB
