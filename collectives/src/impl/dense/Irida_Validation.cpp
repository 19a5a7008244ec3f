#include <impl/dense/Irida_Validation.hpp>

#include <impl/util/Irida_Text.hpp>

namespace Irida {

const char* to_string(Collective collective) {
  return Impl::is_in_table(collective) ? Impl::traits_of(collective).name : "unknown";
}

const char* to_string(Algorithm algorithm) {
  return Impl::is_in_table(algorithm) ? Impl::traits_of(algorithm).name : "unknown";
}

namespace Impl {
namespace {

std::string describe_view(const char* role, const LazyLabel& label,
                          const StridedArray<max_view_rank>& view) {
  return text(role, " \"", label(), "\" ", view.extents());
}

}  // namespace

std::string lacks_algorithm(Algorithm algorithm) {
  return text("it has no algorithm \"", to_string(algorithm), "\"; use Algorithm::Auto");
}

std::string lacks_atomics(Algorithm algorithm) {
  return text("the algorithm \"", to_string(algorithm),
              "\" needs atomics, which the link between these ranks lacks; use Algorithm::Auto");
}

std::string explain(const Verdict& verdict, const CallRequest& request, const CallNames& names,
                    int size) {
  const CollectiveConfig& config = request.config;
  const auto in = [&] { return describe_view("the input", names.in, request.in); };
  switch (verdict.problem) {
    case Problem::Root:
      return text("the root is ", request.root, ", but the ranks are 0 to ", size - 1);
    case Problem::Ranks:
      return text(describe_view("the output", names.out, request.out), " and ", in(),
                  " differ by more than one dimension");
    case Problem::Unallocated:
      return "a view has no memory; it was default-constructed or moved from";
    case Problem::Dimension:
      return text("dim is ", request.dim, ", but ", in(), " has ", request.in.rank(),
                  " dimensions");
    case Problem::Algorithm:
      return lacks_algorithm(config.algorithm);
    case Problem::Config:
      return text("the configuration has teams ", config.teams, ", tile_bytes ",
                  static_cast<std::int64_t>(config.tile_bytes), ", ownership ",
                  static_cast<int>(config.ownership), " and rings ", config.rings,
                  "; teams and tile_bytes must not be negative, ownership is Block or Strided, and "
                  "rings is at least 1");
    case Problem::NoAtomics:
      return lacks_atomics(config.algorithm);
    case Problem::AtomicType:
      return text("Algorithm::Atomic takes elements of up to 8 bytes, and ", names.type, " has ",
                  request.in.element_bytes, "; use Algorithm::Spinlock");
    case Problem::Indivisible:
      return text(in(), " cannot be split evenly among ", size, " ranks along dimension ",
                  request.dim);
    case Problem::Extents:
      return text(describe_view("the output", names.out, request.out), " does not fit ", in(),
                  " on ", size, " ranks: its extent of ", verdict.seen, " must be ",
                  verdict.expected);
    case Problem::None:
      break;
  }
  return {};
}

void describe(std::string& description, const CallRequest& request, const CallNames& names,
              int rank) {
  const CollectiveTraits traits = traits_of(request.collective);
  const CollectiveConfig& config = request.config;
  description += to_string(request.collective);
  if (names.only_begins) description += "_begin";
  if (traits.uneven) {
    append(description, " of rows ", (request.has_in(rank) ? request.in : request.out).extents(1),
           ' ', names.type);
  } else if (traits.has_views) {
    // Of scatter's two views, only the output is there on every rank.
    const bool by_output = (traits.from_root && traits.split_in) || !request.has_in(rank);
    append(description, " of ", (by_output ? request.out : request.in).extents(), ' ', names.type);
    if (request.dim != 0) append(description, " along dimension ", request.dim);
  }
  if (traits.reduces) describe_operation(description, names.operation, request.operation);
  if (traits.from_root || traits.to_root) append(description, ", root ", request.root);
  if (config.algorithm != Algorithm::Auto)
    append(description, ", algorithm ", to_string(config.algorithm));
  if (config.tile_bytes != 0) append(description, ", tile_bytes ", config.tile_bytes);
  if (config.ownership != Ownership::Block) description += ", strided ownership";
  if (config.rings != 1) append(description, ", rings ", config.rings);
}

std::string describe_labels(const CallNames& names) {
  if (!names.in) return "";  // a barrier has no views
  const std::string in = names.in();
  const std::string out = names.out();
  if (in == out) return in.empty() ? "" : text(" (\"", in, "\")");
  return text(" (\"", in, "\" into \"", out, "\")");
}

}  // namespace Impl
}  // namespace Irida
