// Its presence makes Xcode link the Swift runtime.
import Foundation
