#include "driver.h"

#include <dlfcn.h>

#include <map>
#include <string_view>
#include <tuple>

namespace warplens::gpu {
namespace {

using Functions = std::map<std::string_view, void*>;

constexpr const char* kNames[] = {
#define ENTRY(name, family, version, per_thread) #name,
#include "driver.inc"
#undef ENTRY
};

// All are found at the start. Later, `dlsym` could wait for a thread that is waiting for us, in a
// constructor or destructor that `dlopen` or `dlclose` has called.
const Functions& functions() {
  static const Functions* const all = [] {
    auto* found = new Functions;
    void* const driver = dlopen("libwarplens-driver.so", RTLD_LAZY | RTLD_NOLOAD);
    for (const char* name : kNames) found->emplace(name, driver ? dlsym(driver, name) : nullptr);
    dlerror();  // which the program might take for its own
    return found;
  }();
  return *all;
}

__attribute__((constructor)) void find_functions() { functions(); }

}  // namespace

void* find_in_driver(const char* name) {
  const auto found = functions().find(name);
  return found == functions().end() ? nullptr : found->second;
}

int call(void* function, const Arguments& arguments) {
  constexpr int kNotFound = 500;
  auto pass = [&](auto... words) {
    return reinterpret_cast<int (*)(decltype(words)...)>(function)(words...);
  };
  return function ? std::apply(pass, arguments) : kNotFound;
}

}  // namespace warplens::gpu
