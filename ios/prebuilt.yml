# The app with ExecuTorch's published frameworks, which have no event tracer.
include: [project.yml]
packages:
  executorch:
    url: https://github.com/pytorch/executorch.git
    branch: swiftpm-${EXECUTORCH_VERSION}
targets:
  ptebench:
    # The runtime's framework holds Swift code too, and Xcode links Swift's libraries only for Swift sources.
    sources:
      - path: Swift
    dependencies:
      - { package: executorch, product: executorch }
      - { package: executorch, product: backend_xnnpack }
      - { package: executorch, product: backend_coreml }
      - { package: executorch, product: kernels_optimized }
      - { package: executorch, product: kernels_quantized }
      - { package: executorch, product: kernels_llm }
      - { package: executorch, product: kernels_torchao }
    settings:
      SWIFT_VERSION: "5.0"
      PTEBENCH_SLICE[sdk=iphoneos*]: ios
      PTEBENCH_SLICE[sdk=iphonesimulator*]: simulator
      # Backends and kernels register themselves, so the linker would otherwise drop them.
      PTEBENCH_LIBRARIES:
        - -force_load $(BUILT_PRODUCTS_DIR)/libexecutorch_$(PTEBENCH_SLICE).a
        - -force_load $(BUILT_PRODUCTS_DIR)/libbackend_xnnpack_$(PTEBENCH_SLICE).a
        - -force_load $(BUILT_PRODUCTS_DIR)/libbackend_coreml_$(PTEBENCH_SLICE).a
        - -force_load $(BUILT_PRODUCTS_DIR)/libkernels_optimized_$(PTEBENCH_SLICE).a
        - -force_load $(BUILT_PRODUCTS_DIR)/libkernels_quantized_$(PTEBENCH_SLICE).a
        - -force_load $(BUILT_PRODUCTS_DIR)/libkernels_llm_$(PTEBENCH_SLICE).a
        - -force_load $(BUILT_PRODUCTS_DIR)/libkernels_torchao_$(PTEBENCH_SLICE).a
