# The app's XcodeGen spec. `orchestrate runner build --target ios` gives the PTEBENCH_ settings to xcodebuild.
name: ptebench
options:
  deploymentTarget:
    iOS: "17.0"
targets:
  ptebench:
    type: application
    platform: iOS
    scheme: {}
    sources:
      - path: Sources
      - path: ../device_agents/runner/src
        excludes: ["programs", "**/*_linux.cpp"]
    info:
      path: Generated/Info.plist
      properties:
        UILaunchScreen: {}
        UIUserInterfaceStyle: Dark
        UIRequiresFullScreen: true
        UIApplicationSceneManifest:
          UIApplicationSupportsMultipleScenes: false
          UISceneConfigurations:
            UIWindowSceneSessionRoleApplication:
              - UISceneConfigurationName: Default
                UISceneDelegateClassName: SceneDelegate
    entitlements:
      path: Generated/ptebench.entitlements
      properties:
        com.apple.developer.kernel.increased-memory-limit: true
    settings:
      PRODUCT_BUNDLE_IDENTIFIER: $(PTEBENCH_BUNDLE_ID)
      CODE_SIGN_STYLE: Automatic
      ASSETCATALOG_COMPILER_APPICON_NAME: ""
      ARCHS: arm64
      CLANG_CXX_LANGUAGE_STANDARD: c++17
      GCC_OPTIMIZATION_LEVEL: 2
      GCC_PREPROCESSOR_DEFINITIONS:
        - NDEBUG
        - C10_USING_CUSTOM_GENERATED_MACROS
        - PTEBENCH_HAS_TRACER=$(PTEBENCH_HAS_TRACER)
        - $(PTEBENCH_DEFINITIONS)
      # For quoted includes only: the SDK has an <os/clock.h> of its own.
      USE_HEADERMAP: false
      USER_HEADER_SEARCH_PATHS:
        - $(SRCROOT)/../device_agents/runner/include
        - $(SRCROOT)/../device_agents/runner/src
      SYSTEM_HEADER_SEARCH_PATHS: $(PTEBENCH_HEADERS)
      OTHER_LDFLAGS: $(inherited) -lobjc $(PTEBENCH_LIBRARIES)
