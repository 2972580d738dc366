#include "driver.h"

#include <dlfcn.h>

#include <tuple>

namespace warplens::gpu {

void* find_in_driver(const char* name) {
  static void* const driver = dlopen("libwarplens-driver.so", RTLD_LAZY | RTLD_NOLOAD);
  void* const function = driver ? dlsym(driver, name) : nullptr;
  if (!function) dlerror();  // which the program might take for its own
  return function;
}

int call(void* function, const Arguments& arguments) {
  constexpr int kNotFound = 500;
  auto pass = [&](auto... words) {
    return reinterpret_cast<int (*)(decltype(words)...)>(function)(words...);
  };
  return function ? std::apply(pass, arguments) : kNotFound;
}

}  // namespace warplens::gpu
