#include "activity.h"

namespace warplens::gpu::activity {

std::string start() { return "this build of warplens does not use CUPTI"; }
void flush() {}
Disowned::Disowned() {}
Disowned::~Disowned() {}

}  // namespace warplens::gpu::activity
