// The steps for textures and surfaces. warplens/engine/lowering/textures.py gives their operands.
#include "sampler.hpp"
#include "steps.hpp"
#include "worker.hpp"

namespace warplens {
namespace {

// One warp's use of textures or of surfaces. It has two sites: for texels, then for the object.
class Visit {
 public:
  Visit(const Context& context, Word site) : c_(context), site_(site) {}

  template <class T>
  T operand(Word operand, int lane) const {
    return read_lane<T>(operand, lane, c_.registers, c_.uniforms);
  }

  // Null, after a fault, if the handle names no such object.
  const Texture* open(Word handle_operand, int lane, bool is_surface) {
    const auto handle = operand<uint64_t>(handle_operand, lane);
    const Address address = kTextureWindow + Word(handle) * kTextureSpacing;
    const Region& region = region_at(address, site_ + 1);
    const auto* const texture = reinterpret_cast<const Texture*>(address + region.bias);
    if (handle == Word(handle) && region.begin == address && texture->is_surface == is_surface) {
      return texture;
    }
    fault(Trouble::BadTexture, lane, handle);
    return nullptr;
  }

  const Region& memory(const Texture& texture) {
    return region_at(texture.levels[0].address, site_);
  }

  void fault(Trouble trouble, int lane, uint64_t value) {
    Warp& warp = c_.warp;
    const Fault fault{trouble, site_, warp.id().thread_block, warp.index * kLanes + lane, value};
    goes_on_ = goes_on_ && warp.worker->report(fault);
  }

  void note(int lane, Address address) {
    addresses_[lane] = address;
    reached_ |= only(lane);
  }

  // False if the launch has faulted.
  bool finish() const {
    const Worker& worker = *c_.warp.worker;
    if (worker.observer && reached_) {
      const Site& site = worker.program.sites[site_];
      Shape shape;
      const Address origin = addresses_[first(reached_)];
      shape.learn(addresses_.data(), origin, reached_, site.size);
      worker.observer->access(c_.warp, {site_, Space::Global, shape, origin, true, nullptr});
    }
    return goes_on_;
  }

 private:
  const Region& region_at(Address address, Word site) {
    Region& known = c_.warp.reaches[site].region;
    if (UNLIKELY(!known.holds(address, address + 1))) {
      known = c_.warp.worker->launch.regions.find(address).value_or(Region{});
    }
    return known;
  }

  const Context& c_;
  const Word site_;
  Addresses addresses_{};
  Mask reached_ = 0;
  bool goes_on_ = true;
};

template <class Operands>
bool each_lane(const Word* step, char* registers, char* uniforms, Mask lanes, Warp* warp) {
  const auto& operands = *reinterpret_cast<const Operands*>(step);
  const Context context{registers, uniforms, lanes, *warp};
  Visit visit(context, operands.site);
  for (int lane : Each{lanes}) operands.run(context, visit, lane);
  return visit.finish();
}

struct Fetch {
  enum Mipmap : Word { kBase, kLevel, kGradient };

  Word results[4];
  Word handle, layer, coordinates[3], offsets[3], level, across[3], down[3];
  Word site, dimensions, is_cube, is_integer;
  Mipmap mipmap;
  Word gathered;  // a channel, or kNone

  void run(const Context& c, Visit& visit, int lane) const {
    const Texture* const texture = visit.open(handle, lane, false);
    const Texel texel = texture ? fetch(visit, lane, *texture) : Texel{};
    for (int i = 0; i < 4; ++i) c.vector<Word>(results[i])[lane] = texel[i];
  }

  Texel fetch(Visit& visit, int lane, const Texture& texture) const {
    if (mipmap == kGradient && texture.is_anisotropic) {
      visit.fault(Trouble::BadTexture, lane, visit.operand<uint64_t>(handle, lane));
      return {};
    }
    Sampler sampler(texture, visit.memory(texture), dimensions, visit.operand<Word>(layer, lane),
                    triple<Index, int32_t>(visit, offsets, lane));
    const Texel texel = is_integer ? sampler.load(triple<Index, int32_t>(visit, coordinates, lane),
                                                  visit.operand<int32_t>(level, lane))
                                   : sample(visit, lane, sampler);
    if (sampler.invalid) visit.fault(Trouble::Invalid, lane, *sampler.invalid);
    if (sampler.touched) visit.note(lane, sampler.touched & -sizeof(Word));
    return texel;
  }

  Texel sample(const Visit& visit, int lane, Sampler& sampler) const {
    const Vector given = triple<Vector, float>(visit, coordinates, lane);
    const Vector place = is_cube ? sampler.face(given) : given;
    auto gradient = [&](const Word* operands) {
      const Vector change = triple<Vector, float>(visit, operands, lane);
      return is_cube ? sampler.along_face(given, change) : change;
    };
    if (gathered != kNone) return sampler.gather(place, gathered);
    std::optional<float> wanted;
    if (mipmap == kLevel) wanted = visit.operand<float>(level, lane);
    if (mipmap == kGradient) wanted = sampler.level_for(gradient(across), gradient(down));
    return sampler.sample(place, wanted);
  }

  template <class Triple, class T>
  static Triple triple(const Visit& visit, const Word* operands, int lane) {
    auto at = [&](int axis) { return visit.operand<T>(operands[axis], lane); };
    return {at(0), at(1), at(2)};
  }
};

// Gives each lane's place in the host. What is out of range and does not fault reads as zeros.
struct PointIntoSurface {
  enum Boundary : Word { kTrap, kClamp, kZero };

  Word pointers, handle, coordinates[3];  // x is in bytes
  Word site, size;
  Boundary boundary;

  void run(const Context& c, Visit& visit, int lane) const {
    const Texture* const surface = visit.open(handle, lane, true);
    void* const pointer = surface ? locate(visit, lane, *surface) : nullptr;
    c.vector<void*>(pointers)[lane] =
        pointer ? pointer : std::memset(c.warp.worker->nowhere[lane], 0, size);
  }

  void* locate(Visit& visit, int lane, const Texture& surface) const {
    const Level& level = surface.levels[0];
    Index at;
    for (Word axis = 0; axis < 3; ++axis) {
      const int64_t given = visit.operand<int32_t>(coordinates[axis], lane);
      const int64_t step = axis ? 1 : size;
      const int64_t extent = axis ? level.size[axis] : level.pitch;
      if (given % step) {
        visit.fault(Trouble::MisalignedInSurface, lane, Word(given));
        return nullptr;
      }
      at[axis] = std::max<int64_t>(0, std::min(given, extent / step * step - step));
      if ((at[axis] == given || boundary == kClamp) && step <= extent) continue;
      if (boundary == kTrap) {
        visit.fault(Trouble::OutsideSurface, lane, (extent << 2 | axis) << 32 | Word(given));
      }
      return nullptr;
    }
    const Address address = level.row(at[1], at[2]) + at[0];
    const Region& memory = visit.memory(surface);
    if (!memory.holds(address, address + size)) {
      visit.fault(Trouble::Invalid, lane, address);
      return nullptr;
    }
    visit.note(lane, address);
    return reinterpret_cast<void*>(address + memory.bias);
  }
};

template <class T>
struct LoadElement {
  Word result, pointers, index;

  void run(Context c) const {
    T* const* const from = c.vector<T*>(pointers);
    for (int lane : Each{c.lanes})
      std::memcpy(c.vector<T>(result) + lane, from[lane] + index, sizeof(T));
  }
};

template <class T>
struct StoreElement {
  Word pointers, value, index;

  void run(Context c) const {
    T* const* const to = c.vector<T*>(pointers);
    for (int lane : Each{c.lanes})
      std::memcpy(to[lane] + index, c.vector<T>(value) + lane, sizeof(T));
  }
};

struct Query {
  Word result, handle, level;
  Word site, is_surface, attribute;

  void run(const Context& c, Visit& visit, int lane) const {
    const Texture* const texture = visit.open(handle, lane, is_surface);
    c.vector<Word>(result)[lane] = texture ? answer(*texture, visit.operand<Word>(level, lane)) : 0;
  }

  Word answer(const Texture& texture, Word number) const {
    constexpr Word kPtxAddressing[] = {0, 3, 1, 4};
    auto addressing = [&](int axis) { return kPtxAddressing[Word(texture.addressing[axis])]; };
    const Word* const size = texture.levels[std::min(number, texture.level_count - 1)].size;
    const Word answers[] = {size[0],
                            size[1],
                            texture.layers || texture.is_cube ? 1 : size[2],
                            texture.layers,
                            texture.is_mipmapped ? texture.level_count : 0,
                            texture.is_normalized,
                            texture.is_filtered,
                            addressing(0),
                            addressing(1),
                            addressing(2),
                            0,   // samples
                            0};  // whether a surface's memory is linear
    return answers[attribute];
  }
};

template <class T>
void add_element_handlers(Handlers& handlers) {
  const std::string bits = std::to_string(8 * sizeof(T));
  handlers["element.load." + bits] = handler<LoadElement<T>>;
  handlers["element.store." + bits] = handler<StoreElement<T>>;
}

}  // namespace

void add_texture_handlers(Handlers& handlers) {
  handlers.insert({{"texture.fetch", each_lane<Fetch>},
                   {"texture.query", each_lane<Query>},
                   {"point.surface", each_lane<PointIntoSurface>}});
  add_element_handlers<uint8_t>(handlers);
  add_element_handlers<uint16_t>(handlers);
  add_element_handlers<uint32_t>(handlers);
  add_element_handlers<uint64_t>(handlers);
}

}  // namespace warplens
