// The engine as Python sees it. _native.pyi describes it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "capture.hpp"
#include "check/bindings.hpp"
#include "event_log.hpp"
#include "steps.hpp"
#include "texture.hpp"
#include "worker.hpp"

namespace nb = nanobind;
using namespace nb::literals;
using namespace warplens;

namespace {

void bind_layout(nb::module_& m) {
  m.attr("NONE") = kNone;
  m.attr("BEFORE") = Code::kBefore;
  m.attr("UNIFORM") = kUniform;
  m.attr("FRAME_BASE") = kFrameBase;
  m.attr("STACK_TOP") = kStackTop;
  m.def("exchange_register", exchange_register);
  m.attr("FIRST_REGISTER") = kFirstRegister;
  m.attr("WINDOW_SIZE") = kWindowSize;
  m.attr("SHARED_WINDOW") = kSharedWindow;
  m.attr("LOCAL_WINDOW") = kLocalWindow;
  m.attr("PARAMETER_WINDOW") = kParameterWindow;
  m.attr("FUNCTION_WINDOW") = kFunctionWindow;
  m.attr("TEXTURE_WINDOW") = kTextureWindow;
  m.attr("TEXTURE_SPACING") = kTextureSpacing;
  m.attr("ARENA_BASE") = kArenaBase;
  m.attr("CONSTANT_SIZE") = kConstantSize;

  nb::enum_<Space>(m, "Space", nb::is_arithmetic())
      .value("GLOBAL", Space::Global)
      .value("SHARED", Space::Shared)
      .value("LOCAL", Space::Local)
      .value("CONSTANT", Space::Constant)
      .value("PARAMETER", Space::Parameter)
      .value("GENERIC", Space::Generic);
  nb::enum_<Direction>(m, "Direction", nb::is_arithmetic())
      .value("LOAD", Direction::Load)
      .value("STORE", Direction::Store)
      .value("UPDATE", Direction::Update);
  nb::enum_<Exit>(m, "Exit", nb::is_arithmetic())
      .value("JUMP", Exit::Jump)
      .value("BRANCH", Exit::Branch)
      .value("SWITCH", Exit::Switch)
      .value("CALL", Exit::Call)
      .value("RETURN", Exit::Return)
      .value("RETIRE", Exit::Retire)
      .value("SYNC", Exit::Sync)
      .value("ARRIVE", Exit::Arrive)
      .value("MEET", Exit::Meet)
      .value("SLEEP", Exit::Sleep)
      .value("STOP", Exit::Stop);

  // Where generated code finds things.
#pragma GCC diagnostic ignored "-Winvalid-offsetof"
#define FIELD(type, name)       \
  {                             \
    #name, offsetof(type, name) \
  }
  using Fields = std::map<std::string, size_t>;
  m.attr("WARP_FIELDS") = Fields{
      FIELD(Warp, live),       FIELD(Warp, active), FIELD(Warp, join_at),     FIELD(Warp, fuel),
      FIELD(Warp, probe_fuel), FIELD(Warp, issued), FIELD(Warp, counts),      FIELD(Warp, shapes),
      FIELD(Warp, reaches),    FIELD(Warp, bias),   FIELD(Warp, thread_index)};
  m.attr("SHAPE_FIELDS") =
      Fields{{"size", sizeof(Shape)},      FIELD(Shape, origin), FIELD(Shape, version),
             FIELD(Shape, lanes),          FIELD(Shape, rows),   FIELD(Shape, offsets),
             FIELD(Shape, narrow_offsets), FIELD(Shape, spread), FIELD(Shape, spread_version)};
  m.attr("REACH_FIELDS") =
      Fields{{"size", sizeof(Reach)},   FIELD(Reach, version),    FIELD(Reach, first_origin),
             FIELD(Reach, origin_span), FIELD(Reach, phase_bits), FIELD(Reach, phase),
             FIELD(Reach, repeats),     FIELD(Reach, bias),       FIELD(Reach, space),
             FIELD(Reach, layout)};

  Handlers handlers;
  add_access_handlers(handlers);
  add_operation_handlers(handlers);
  add_texture_handlers(handlers);
  nb::dict addresses;
  for (auto& [name, function] : handlers)
    addresses[name.c_str()] = reinterpret_cast<uintptr_t>(function);
  m.attr("HANDLERS") = addresses;

  nb::class_<Program>(m, "Program")
      .def(
          "__init__",
          [](Program* self, nb::bytes code, Word prologue, Word epilogue, nb::bytes tables,
             nb::bytes blocks, nb::bytes functions, nb::bytes sites, Word rows, Word shapes,
             Word polls) {
            new (self) Program{{code.data(), code.size()},
                               prologue,
                               epilogue,
                               from_bytes<Word>(tables),
                               from_bytes<Block>(blocks),
                               from_bytes<Function>(functions),
                               from_bytes<Site>(sites),
                               rows,
                               shapes,
                               polls};
          },
          "code"_a, "prologue"_a, "epilogue"_a, "tables"_a, "blocks"_a, "functions"_a, "sites"_a,
          "rows"_a, "shapes"_a, "polls"_a);
}

void bind_memory(nb::module_& m) {
  nb::class_<Regions>(m, "Regions")
      .def(nb::init<>())
      .def("add",
           [](Regions& regions, Address address, nb::handle storage, bool constant) {
             Py_buffer view;
             if (PyObject_GetBuffer(storage.ptr(), &view, PyBUF_SIMPLE)) throw nb::python_error();
             const Region region{address, address + view.len, Address(view.buf) - address,
                                 constant ? Space::Constant : Space::Global,
                                 !view.readonly && !constant};
             PyBuffer_Release(&view);
             regions.add(region);
           })
      .def("remove", &Regions::remove);
}

void bind_seams(nb::module_& m) {
  nb::class_<Scheduler>(m, "Scheduler").def(nb::init<>());
  nb::class_<Backwards, Scheduler>(m, "Backwards").def(nb::init<>());
  nb::class_<Shuffled, Scheduler>(m, "Shuffled").def(nb::init<uint64_t, uint64_t>());
  nb::class_<Observer>(m, "Observer")
      .def("allocation", &Observer::allocation)
      .def("copy", &Observer::copy);
  nb::class_<Both, Observer>(m, "Both").def(nb::init<Observer&, Observer&>(),
                                            nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>());
  nb::class_<EventLog, Observer>(m, "EventLog").def(nb::init<>()).def("events", [](EventLog& log) {
    nb::list events;
    for (auto& [kind, warp, lanes, details] : log.events) {
      events.append(nb::make_tuple(kind, warp.thread_block, warp.warp, lanes, details));
    }
    return events;
  });
  nb::class_<Capture, Observer>(m, "Capture")
      .def("__init__",
           [](Capture* self, nb::bytes runs, Word workers, uint64_t period, uint64_t taken,
              uint64_t most_bytes) {
             new (self)
                 Capture(from_bytes<Capture::Run>(runs), workers, {period, taken}, most_bytes);
           })
      .def_prop_ro("overflowed", &Capture::overflowed)
      .def("take", [](Capture& capture) {
        nb::bytes stream(static_cast<const void*>(nullptr), capture.size());
        capture.move_to(PyBytes_AsString(stream.ptr()));
        return stream;
      });
}

void bind_results(nb::module_& m) {
  nb::enum_<Trouble>(m, "Trouble")
      .value("INVALID", Trouble::Invalid)
      .value("READ_ONLY", Trouble::ReadOnly)
      .value("MISALIGNED", Trouble::Misaligned)
      .value("BAD_TEXTURE", Trouble::BadTexture)
      .value("MISALIGNED_IN_SURFACE", Trouble::MisalignedInSurface)
      .value("OUTSIDE_SURFACE", Trouble::OutsideSurface)
      .value("STACK_OVERFLOW", Trouble::StackOverflow)
      .value("BAD_TARGET", Trouble::BadTarget)
      .value("BAD_BARRIER", Trouble::BadBarrier)
      .value("STOPPED", Trouble::Stopped)
      .value("SPIN", Trouble::Spin)
      .value("DEADLOCK", Trouble::Deadlock)
      .value("LANES_MISSING", Trouble::LanesMissing);
  nb::class_<Fault>(m, "Fault")
      .def_ro("trouble", &Fault::trouble)
      .def_ro("place", &Fault::place)
      .def_ro("thread_block", &Fault::thread_block)
      .def_ro("thread", &Fault::thread)
      .def_ro("value", &Fault::value)
      .def_ro("count", &Fault::count);
}

nb::list traffic_of(const Launch& launch) {
  nb::list rows;
  for (auto& [address, traffic] : launch.tally.traffic) {
    rows.append(
        nb::make_tuple(address, traffic.bytes_read, traffic.bytes_written, traffic.sectors));
  }
  return rows;
}

nb::list examples_of(const Launch& launch) {
  nb::list rows;
  for (auto& [site, example] : launch.tally.examples) {
    if (!example.waste) continue;
    rows.append(nb::make_tuple(site, example.space, example.lanes, example.addresses));
  }
  return rows;
}

// Every launch has these and few need them, so they are left packed.
nb::bytes clean_examples_of(const Launch& launch) {
  std::vector<uint64_t> words;
  for (auto& [site, example] : launch.tally.examples) {
    if (example.waste || (example.space != Space::Global && example.space != Space::Shared))
      continue;
    words.insert(words.end(), {site, uint64_t(example.space), example.lanes});
    words.insert(words.end(), example.addresses.begin(), example.addresses.end());
  }
  return to_bytes(words);
}

std::vector<Fault> tolerated_by(const Launch& launch) {
  std::vector<Fault> faults;
  for (auto& entry : launch.tally.tolerated) faults.push_back(entry.second);
  return faults;
}

void bind_launch(nb::module_& m) {
  nb::class_<Caller>(m, "Caller")
      .def_ro("function", &Caller::function)
      .def_ro("block", &Caller::block)
      .def_ro("arguments", &Caller::arguments)
      .def_prop_ro("thread_block", [](Caller& caller) { return caller.warp->id().thread_block; })
      .def_prop_ro("thread",
                   [](Caller& caller) { return caller.warp->index * kLanes + caller.lane; })
      .def("read", [](Caller& caller, Address address, size_t size) {
        const std::string bytes = caller.read(address, size);
        return nb::bytes(bytes.data(), bytes.size());
      });

  using Pair = std::pair<Word, Word>;
  nb::class_<Launch>(m, "Launch")
      .def(
          "__init__",
          [](Launch* self, const Program& program, const Regions& regions,
             const Scheduler& scheduler, Observer* observer, Service service, Dim3 grid, Dim3 block,
             nb::bytes uniforms, Pair parameters, const std::vector<Pair>& shared, Word stack_bytes,
             Word workers, uint64_t resident_threads, bool cooperative, bool keep_going) {
            Plan plan{grid,
                      block,
                      {uniforms.c_str(), uniforms.size()},
                      {parameters.first, parameters.second},
                      {},
                      stack_bytes,
                      workers,
                      resident_threads,
                      cooperative,
                      keep_going};
            for (auto [begin, end] : shared) plan.shared.push_back({begin, end});
            new (self)
                Launch(program, regions, std::move(plan), std::move(service), scheduler, observer);
          },
          "program"_a, "regions"_a, "scheduler"_a, "observer"_a.none(), "service"_a, "grid"_a,
          "block"_a, "uniforms"_a, "parameters"_a, "shared"_a, "stack_bytes"_a, "workers"_a,
          "resident_threads"_a, "cooperative"_a, "keep_going"_a, nb::keep_alive<1, 2>(),
          nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>(), nb::keep_alive<1, 5>())
      .def("run", &Launch::run, nb::call_guard<nb::gil_scoped_release>())
      .def("stop", &Launch::stop)
      .def_prop_ro("is_complete", [](Launch& l) { return l.finished_blocks() == l.plan.blocks(); })
      .def_prop_ro("all_spinning", &Launch::all_spinning)
      .def_prop_ro("finished_blocks", &Launch::finished_blocks)
      .def_ro("duration_ns", &Launch::duration_ns)
      .def_prop_ro("blocks", [](Launch& l) { return to_bytes(l.tally.blocks); })
      .def_prop_ro("blocks_so_far", [](Launch& l) { return to_bytes(l.blocks_so_far()); })
      .def_prop_ro("accesses", [](Launch& l) { return to_bytes(l.tally.access_rows(l.program)); })
      .def_prop_ro("guarded_flops", [](Launch& l) { return l.tally.guarded_flops; })
      .def_prop_ro("traffic", traffic_of)
      .def_prop_ro("examples", examples_of)
      .def_prop_ro("clean_examples", clean_examples_of)
      .def_prop_ro("tolerated", tolerated_by, nb::rv_policy::move)
      .def_prop_ro("faults", [](Launch& launch) { return launch.faults; }, nb::rv_policy::move);
}

}  // namespace

NB_MODULE(_native, m) {
  nb::set_leak_warnings(false);  // a daemon thread may still hold a launch at exit
  bind_layout(m);
  bind_memory(m);
  bind_seams(m);
  check::bind(m);
  bind_results(m);
  bind_launch(m);
}
