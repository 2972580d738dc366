// Calls and returns. Arguments and results live in local memory, and are copied between frames.
#include <algorithm>

#include "worker.hpp"

namespace warplens {
namespace {

Word* frame_bases(const Frame& frame) {
  return reinterpret_cast<Word*>(frame.registers + kFrameBase);
}
Word* stack_tops(const Frame& frame) {
  return reinterpret_cast<Word*>(frame.registers + kStackTop);
}

char* variable(const Warp& warp, const Frame& frame, Signature::Slot slot, int lane) {
  return warp.local(lane) + frame_bases(frame)[lane] + slot.offset;
}

void pass(const Warp& warp, Mask lanes, const Frame& from, Signature::Slot source, const Frame& to,
          Signature::Slot target) {
  for (int lane : Each{lanes}) {
    std::memcpy(variable(warp, to, target, lane), variable(warp, from, source, lane),
                std::min(source.size, target.size));
  }
}

}  // namespace

Frame* Warp::new_frame(Word function, Mask lanes) {
  idle_frames_.resize(worker->program.functions.size());
  auto& idle = idle_frames_[function];
  if (idle.empty()) {
    frames_.push_back({Bytes(worker->program.functions[function].register_bytes), function});
    idle.push_back(&frames_.back());
  }
  Frame* const frame = idle.back();
  idle.pop_back();
  frame->lanes = lanes;
  return frame;
}

void Warp::leave(Frame& frame, Mask lanes) {
  frame.lanes &= ~lanes;
  if (!frame.lanes) idle_frames_[frame.function].push_back(&frame);
}

// Parks a path for each function that the lanes call.
bool Warp::call(Path path, const Block& block) {
  if (block.operand == kNone) return enter(path, block, block.target);

  const Program& program = worker->program;
  const Signature& wanted = program.signature(block.table);
  Word targets[kLanes];
  for (int lane : Each{path.lanes}) {
    const auto pointer =
        read_lane<Address>(block.operand, lane, path.frame->registers, thread_block->uniforms);
    auto found = std::find_if(
        program.functions.begin() + 1, program.functions.end(), [&](const Function& function) {
          return kFunctionWindow + function.address == pointer &&
                 program.signature(function.signature).parameters == wanted.parameters &&
                 program.signature(function.signature).results == wanted.results;
        });
    if (found == program.functions.end()) return fail(Trouble::BadTarget, path, lane, pointer);
    targets[lane] = found - program.functions.begin();
  }
  return split(path, block, targets, [&](Path group, Word to) { return enter(group, block, to); });
}

bool Warp::enter(Path path, const Block& block, Word function) {
  const Program& program = worker->program;
  const Function& callee = program.functions[function];
  if (callee.entry == kNone) return serve(path, block, function);

  Frame& frame = *new_frame(function, path.lanes);
  frame.caller = path.frame;
  frame.call = &block;
  for (int lane : Each{path.lanes}) {
    const uint64_t alignment = callee.frame_alignment;
    const uint64_t base = (stack_tops(*path.frame)[lane] + alignment - 1) & -alignment;
    if (base + callee.frame_bytes > worker->plan.stack_bytes) {
      return fail(Trouble::StackOverflow, path, lane, worker->plan.stack_bytes);
    }
    frame_bases(frame)[lane] = base;
    stack_tops(frame)[lane] = base + callee.frame_bytes;
  }
  const Signature& given = program.signature(block.table);
  const Signature& taken = program.signature(callee.signature);
  for (Word i = 0; i < given.parameters; ++i) {
    pass(*this, path.lanes, *path.frame, given.parameter(i), frame, taken.parameter(i));
  }
  path.block = callee.entry;
  path.frame = &frame;
  park(path);
  return true;
}

void Warp::return_from(Path& path) {
  const Program& program = worker->program;
  Frame& frame = *path.frame;
  const Signature& given = program.signature(program.functions[frame.function].signature);
  const Signature& taken = program.signature(frame.call->table);
  for (Word i = 0; i < taken.results; ++i) {
    pass(*this, path.lanes, frame, given.result(i), *frame.caller, taken.result(i));
  }
  path.block = frame.call->next;
  path.frame = frame.caller;
  leave(frame, path.lanes);
}

bool Warp::serve(const Path& path, const Block& block, Word function) {
  const Signature& signature = worker->program.signature(block.table);
  auto width = [](Signature::Slot slot) { return std::min<size_t>(slot.size, sizeof(uint64_t)); };
  std::vector<Caller> callers;
  for (int lane : Each{path.lanes}) {
    std::vector<uint64_t> arguments(signature.parameters);
    for (Word i = 0; i < signature.parameters; ++i) {
      const auto slot = signature.parameter(i);
      std::memcpy(&arguments[i], variable(*this, *path.frame, slot, lane), width(slot));
    }
    callers.push_back({this, lane, function, path.block, std::move(arguments)});
  }

  const auto results = worker->launch.service(callers);
  if (!results) {
    worker->launch.stop();
    return false;
  }
  for (size_t i = 0; signature.results && i < callers.size(); ++i) {
    const auto slot = signature.result(0);
    std::memcpy(variable(*this, *path.frame, slot, callers[i].lane), &results->at(i), width(slot));
  }
  worker->forget_freed_regions();
  park({block.next, path.lanes, path.frame, path.join});
  return true;
}

std::string Caller::read(Address address, size_t size) const {
  const auto region = warp->worker->find_region(address);
  if (!region) return {};
  return {warp->host_pointer(*region, address, lane), std::min(size, region->end - address)};
}

}  // namespace warplens
