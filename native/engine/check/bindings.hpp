#pragma once

#include <nanobind/nanobind.h>

namespace warplens::check {

void bind(nanobind::module_& module);

}  // namespace warplens::check
