// The checker as Python sees it.
#include "bindings.hpp"

#include <nanobind/stl/vector.h>

#include "../arrays.hpp"
#include "checker.hpp"

namespace warplens::check {

namespace nb = nanobind;

void bind(nb::module_& m) {
  nb::enum_<Hazard>(m, "Hazard")
      .value("RACE", Hazard::Race)
      .value("SAME_VALUE", Hazard::SameValue)
      .value("IN_FLIGHT", Hazard::InFlight)
      .value("NO_ACQUIRE", Hazard::NoAcquire)
      .value("NARROW", Hazard::Narrow)
      .value("UNWRITTEN", Hazard::Unwritten)
      .value("ABSENT", Hazard::Absent)
      .value("ELSEWHERE", Hazard::Elsewhere)
      .value("ABSENT_SOURCE", Hazard::AbsentSource)
      .value("NO_MEMBER", Hazard::NoMember);
  nb::class_<Party>(m, "Party")
      .def_ro("place", &Party::place)
      .def_ro("block", &Party::block)
      .def_ro("thread", &Party::thread);
  nb::class_<Report>(m, "Report")
      .def_ro("hazard", &Report::hazard)
      .def_ro("party", &Report::party)
      .def_ro("other", &Report::other)
      .def_ro("address", &Report::address)
      .def_ro("count", &Report::count);
  nb::class_<Written>(m, "Written")
      .def(nb::init<int, uint64_t>())
      .def("watch", &Written::watch)
      .def("forget", &Written::forget)
      .def("copy", &Written::copy);
  nb::class_<Checker, Observer>(m, "Checker")
      .def(
          "__init__",
          [](Checker* self, nb::bytes roles, nb::bytes exchanges, Written& written,
             bool hands_over) {
            new (self) Checker(from_bytes<Role>(roles), from_bytes<Exchange>(exchanges), written,
                               hands_over);
          },
          nb::keep_alive<1, 4>())
      .def("forget", &Checker::forget)
      .def("reports", [](const Checker& checker) { return checker.reports.list(); });
}

}  // namespace warplens::check
