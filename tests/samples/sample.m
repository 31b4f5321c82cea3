#import <Foundation/Foundation.h>

@interface Barn : NSObject {
  int _tare;
}
@property (nonatomic, copy) NSString *name;

- (instancetype)initWithName:(NSString *)name tare:(int)tare;
- (int)weighBags:(int)bags;
@end

@implementation Barn

- (instancetype)initWithName:(NSString *)name tare:(int)tare
{
  if ((self = [super init])) {
    _name = [name copy];
    _tare = tare;
  }
  return self;
}

/** The net weight, in kilograms. */
- (int)weighBags:(int)bags
{
  return bags * 25 - _tare;
}

@end
