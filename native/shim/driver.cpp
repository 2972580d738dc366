// The driver API. Only code that warplens cannot serve gets here, and warplens says why.
#include <string_view>

#include "channel.h"
#include "redirect.h"

namespace {

constexpr int kNotSupported = 801;

int refuse(const char* name, const void* site) {
  // What is left of a redirected runtime looks for a driver once, and does well without one.
  std::string_view function = name;
  bool probing = function == "cuDriverGetVersion" || function.substr(0, 16) == "cuGetProcAddress";
  bool redirected = warplens::is_redirected(site);
  if (probing && redirected) return kNotSupported;
  return warplens::call("driverCall", site, {redirected}, name);
}

}  // namespace

#define ENTRY(name) \
  extern "C" int name() { return refuse(#name, __builtin_return_address(0)); }
#include "driver.inc"
