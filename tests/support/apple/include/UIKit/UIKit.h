// Stand-in: the declarations that the app uses, over GNUstep's Foundation, for a syntax check.
#import <Foundation/Foundation.h>

@class UISceneSession, UISceneConnectionOptions;

@interface NSThread (QualityOfService)
@property NSQualityOfService qualityOfService;
@end

@interface UIResponder : NSObject
@end

@interface UIScene : UIResponder
@end

@interface UIWindowScene : UIScene
@end

@interface UIViewController : UIResponder
@end

@interface UIWindow : UIResponder
@property(nonatomic, strong) UIViewController *rootViewController;
- (instancetype)initWithWindowScene:(UIWindowScene *)scene;
- (void)makeKeyAndVisible;
@end

@interface UIApplication : UIResponder
@property(nonatomic) BOOL idleTimerDisabled;
+ (UIApplication *)sharedApplication;
@end

@protocol UIApplicationDelegate <NSObject>
@end

@protocol UIWindowSceneDelegate <NSObject>
- (void)scene:(UIScene *)scene
    willConnectToSession:(UISceneSession *)session
                 options:(UISceneConnectionOptions *)options;
@end

extern "C" int UIApplicationMain(int argc, char **argv, NSString *principal, NSString *delegate);
