// All of the app that needs UIKit: it keeps the screen awake, and serves one request on a worker thread.
#import <UIKit/UIKit.h>

#include <unistd.h>

#include "request.h"

static const char *requestToken;

@interface AppDelegate : UIResponder <UIApplicationDelegate>
@end

@implementation AppDelegate
@end

@interface SceneDelegate : UIResponder <UIWindowSceneDelegate>
@property(nonatomic, strong) UIWindow *window;
@end

@implementation SceneDelegate

@synthesize window = _window;

- (void)scene:(UIScene *)scene
    willConnectToSession:(UISceneSession *)session
                 options:(UISceneConnectionOptions *)options {
  self.window = [[UIWindow alloc] initWithWindowScene:(UIWindowScene *)scene];
  self.window.rootViewController = [[UIViewController alloc] init];
  [self.window makeKeyAndVisible];
  [UIApplication sharedApplication].idleTimerDisabled = YES;
  if (!requestToken) return;  // opened by hand

  // The watchdog ends an app that blocks its main thread.
  NSThread *worker = [[NSThread alloc] initWithTarget:self selector:@selector(serve) object:nil];
  worker.stackSize = 8 << 20;  // as much as a program's main thread has on Linux
  worker.qualityOfService = NSQualityOfServiceUserInitiated;
  [worker start];
}

- (void)serve {
  _exit(ptebench_serve_request([NSHomeDirectory() fileSystemRepresentation], requestToken));
}

@end

int main(int argc, char **argv) {
  requestToken = argc == 2 ? argv[1] : nullptr;
  @autoreleasepool {
    return UIApplicationMain(argc, argv, nil, NSStringFromClass([AppDelegate class]));
  }
}
