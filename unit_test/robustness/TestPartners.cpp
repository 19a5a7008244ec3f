// A Mailbox, a Migration, a Redistribution or a message whose other end differs, refuses or leaves.

#include <support/Mishaps.hpp>

#include <functional>
#include <optional>

namespace Partners {

using namespace Test;

enum class Conduct { Right, Differs, Refuses };

/// Collective. Returns a call in which rank 0 and rank 1 depend on each other.
std::function<void(Conduct)> prepare(const Context& ctx, std::string_view operation) {
  const int other = ctx.rank() < 2 ? 1 - ctx.rank() : ctx.rank();
  const std::int64_t n = operation == "a long message" ? sized(2'000'000, 50'000) : 8;
  const Ints u("u", n), v("v", n);
  const Kokkos::View<float*, Memory> x("x", n), y("y", n);
  if (operation == "Mailbox") {
    return [mail = Irida::Mailbox<int>(ctx, {{other, n}})](Conduct conduct) {
      mail.send_begin(Exec());
      mail.send_end(Exec());
      // This begins the second round before the first has ended.
      if (conduct == Conduct::Refuses) mail.send_begin(Exec());
      mail.receive_begin(Exec());
      mail.receive_end(Exec());
      mail.send_begin(Exec());
      mail.send_end(Exec());
      mail.receive_begin(Exec());
    };
  }
  if (operation == "Migration") {
    const Kokkos::View<std::int64_t, Memory> count("count");
    return [=, migration = Irida::Migration(ctx, {other}, n, u)](Conduct conduct) {
      if (conduct == Conduct::Differs) return migration.move(Exec(), count, v, x);
      migration.move(Exec(), count, v, std::vector(conduct == Conduct::Refuses ? 2 : 1, u));
    };
  }
  if (operation == "Redistribution") {
    const Irida::Redistribution<1> plan(ctx, {{n * other}, {n * (other + 1)}},
                                        {{n * ctx.rank()}, {n * (ctx.rank() + 1)}}, v, u);
    return [=](Conduct conduct) {
      if (conduct == Conduct::Differs) return plan.forward(Exec(), y, x);
      plan.forward(Exec(), conduct == Conduct::Refuses ? u : v, u);
    };
  }
  return [=](Conduct conduct) {
    if (conduct == Conduct::Differs) return Irida::send_receive(Exec(), ctx, y, other, x, other);
    Irida::send_receive(Exec(), ctx, conduct == Conduct::Refuses ? u : v, other, u, other);
  };
}

TEST_CASE("a partner that differs, refuses or leaves is named at once", "[sets_max_peers]") {
  if (world_size() != 2) SKIP("needs 2 ranks");
  for (const int max_peers : peer_limits()) {
    for (const std::string_view operation :
         {"Mailbox", "Migration", "Redistribution", "a message", "a long message"}) {
      for (const std::string_view fault :
           {"called", "threw an error instead", "destroyed its context"}) {
        if (operation == "Mailbox" && fault == "called") continue;  // it has only one kind of round
        CAPTURE(max_peers, operation, fault);
        std::optional ctx(context_with(max_peers));
        std::function<void(Conduct)> call = prepare(*ctx, operation);
        if (world_rank() == 1) {
          const std::string error =
              error_by_fence<Irida::Disagreement>(*ctx, [&] { call(Conduct::Right); });
          check_mentions(error, {"rank 0", fault});
        } else if (fault == "called") {
          check_mentions(error_by_fence<Irida::Disagreement>(*ctx, [&] { call(Conduct::Differs); }),
                         {"rank 1"});
        } else if (fault == "threw an error instead") {
          check_mentions(error_of<Irida::InvalidArgument>([&] { call(Conduct::Refuses); }),
                         {"on rank 0"});
        }
        if (world_rank() == 0 && fault == "destroyed its context") {
          call = nullptr;
          ctx.reset();
        }
        MPI_Barrier(MPI_COMM_WORLD);
      }
    }
  }
}

}  // namespace Partners
