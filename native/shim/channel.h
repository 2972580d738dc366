// Each thread's connection to warplens.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "protocol.h"

namespace warplens {

// Has warplens carry out a call, and returns its status. Connects on first use.
int call(const char* name, const void* site, std::initializer_list<Word> arguments,
         std::string_view payload = {}, std::string* result = nullptr);

// Like `call`, for a call that will succeed if one with the same name, site and arguments has.
// Such a repeat does not wait for an answer, as long as only one thread uses the device.
int call_repeatable(const char* name, const void* site, std::initializer_list<Word> arguments,
                    std::string_view payload);

// A call of OpenCL, whose callbacks may make calls of their own. There is no status in a process
// that can have no device.
std::optional<int> call_reentrant(const char* name, const void* site,
                                  std::initializer_list<Word> arguments, std::string_view payload,
                                  std::string* result);

// Tells warplens of trouble, such as a closed library. That is no call: the process may still fork.
void report(const char* role, std::string_view text);

// Whether this process has a device.
bool connected();

}  // namespace warplens
