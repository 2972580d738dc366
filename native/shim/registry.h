// The kernels and variables that the program's start-up code registers.
//
// They stay here until warplens asks for one, so a program that registers thousands pays for those
// it uses, and a child forked before the first call inherits them all.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "protocol.h"

namespace warplens::registry {

struct Parameter {
  std::uint32_t offset, size;
};
using Layout = std::shared_ptr<const std::vector<Parameter>>;

struct Symbol {
  Description description;
  const char* name;
  bool is_managed = false;
  Layout layout{};  // a kernel's, once it has been launched
};

void add(const void* host_address, Symbol symbol);
std::optional<Symbol> find(const void* host_address);
std::vector<const void*> managed_variables(Word binary);
void remove(Word binary);

}  // namespace warplens::registry
