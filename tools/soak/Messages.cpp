// The soak's mailboxes, migrations, redistributions and messages.

#include <soak/Mix.hpp>

#include <Irida_SendReceive.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <array>

namespace Soak {
namespace {

using Irida::Impl::text;
using Indices = Kokkos::RangePolicy<Exec>;

bool renews_plan(Mix& mix, std::int64_t size_of_plan) {
  return mix.pick(calls_per_plan) == 0 || size_of_plan == 0;
}

int rank_ahead(const Mix& mix, int rank, int steps) {
  return (rank + steps + mix.ctx.size()) % mix.ctx.size();
}

/// Where `rank` sends its row `row`: usually nowhere, or else to a rank beside it, or away.
KOKKOS_INLINE_FUNCTION int destination_of(int rank, int size, std::int64_t row, int seed) {
  const auto choice = static_cast<int>(Irida::Impl::hash_combine(seed + 1, rank, row) % 8);
  if (choice == 0) return -1;
  return choice < 3 ? (rank + size + 2 * choice - 3) % size : rank;
}

/// The first of `count` items that `part` of `parts` has.
std::int64_t start_of(std::int64_t count, int part, int parts) {
  return count * part / parts;
}

}  // namespace

void mailbox_round(Mix& mix) {
  constexpr int links = MailPlan::links;
  MailPlan& mail = mix.mail;
  if (renews_plan(mix, mail.capacity)) {
    mail.capacity = 1 + mix.pick_count(mix.largest() / links / mix.ctx.size());
    std::vector<Irida::Link> list;
    for (int& step : mail.steps) {
      step = mix.pick(mix.ctx.size());
      list.push_back({rank_ahead(mix, mix.ctx.rank(), step), mail.capacity});
    }
    mail.plan = Irida::Mailbox<float>(mix.ctx, list);
  }
  const std::int64_t capacity = mail.capacity;
  const std::int64_t count = mix.pick(capacity + 1);
  mix.describe(text(links, " links with ", count, " of ", capacity, " floats"));
  const Piece in = mix.batch.take(links * count, mix.pick_place());
  const Piece out = mix.batch.take(links * count, mix.pick_place());
  mix.batch.fill(in);

  const Exec exec;
  const Strided<float*> from = in.view, to = out.view;
  Irida::Outbox<float> outbox;
  mix.make_call([&] { outbox = mail.plan.send_begin(exec); });
  Kokkos::parallel_for(
      "soak: pack", Indices(0, links), KOKKOS_LAMBDA(int l) { outbox.set_count(l, count); });
  Kokkos::parallel_for(
      "soak: pack", Indices(0, links * count),
      KOKKOS_LAMBDA(std::int64_t i) { outbox(static_cast<int>(i / count))(i % count) = from(i); });
  mail.plan.send_end(exec);
  mix.batch.spoil(in);
  if (mix.options.misbehaves && mix.pick_alone(16) == 0)
    expect_error<Irida::InvalidArgument>("a second send_end", [&] { mail.plan.send_end(exec); });
  if (mix.options.misbehaves && mix.pick(16) == 0)
    expect_error<Irida::InvalidArgument>("an early send_begin",
                                         [&] { mail.plan.send_begin(exec); });
  const auto inbox = mail.plan.receive_begin(exec);
  Kokkos::parallel_for(
      "soak: unpack", Indices(0, links * count), KOKKOS_LAMBDA(std::int64_t i) {
        const auto message = inbox(static_cast<int>(i / count));
        if (message.extent_int(0) == count) to(i) = message(i % count);
      });
  mail.plan.receive_end(exec);

  mix.batch.expect(out, [&mix, in, count, steps = mail.steps] {
    const Values all = mix.all_gathered(mix.batch.values(in));
    Values result;
    for (int number = 0; number < mix.ctx.size() * links; ++number) {
      if (rank_ahead(mix, number / links, steps[number % links]) == mix.ctx.rank())
        result.insert(result.end(), all.begin() + number * count,
                      all.begin() + (number + 1) * count);
    }
    return result;
  });
}

void migration_move(Mix& mix) {
  MovePlan& moves = mix.moves;
  const int me = mix.ctx.rank(), size = mix.ctx.size();
  const bool renews = renews_plan(mix, moves.capacity);
  if (renews) moves.capacity = 1 + mix.pick_count(mix.largest() / 4 / size);
  const std::int64_t rows = mix.pick(moves.capacity + 1);
  const int seed = mix.pick(1 << 20);
  mix.describe(text(rows, " floats"));
  const Piece piece = mix.batch.take(3 * rows, mix.pick_place());
  if (renews) {
    moves.plan = Irida::Migration(mix.ctx, {rank_ahead(mix, me, -1), rank_ahead(mix, me, 1)},
                                  moves.capacity, piece.view);
    moves.destination = Kokkos::View<int*, Memory>("destination", moves.capacity);
  }
  mix.batch.fill(piece);

  const Strided<float*> field = piece.view;
  const auto count = moves.count;
  const auto destination = moves.destination;
  Kokkos::parallel_for(
      "soak: aim", Indices(0, rows + 1), KOKKOS_LAMBDA(std::int64_t i) {
        if (i < rows) destination(i) = destination_of(me, size, i, seed);
        if (i == rows) count() = rows;
      });
  mix.make_call([&] { moves.plan.move(Exec(), count, destination, field); });
  constexpr float poison = Batch::poison;
  Kokkos::parallel_for(
      "soak: clear the unused rows", Indices(0, 3 * rows), KOKKOS_LAMBDA(std::int64_t i) {
        if (i >= count()) field(i) = poison;
      });

  mix.batch.expect(piece, [&mix, piece, rows, seed, me, size] {
    const Values all = mix.all_gathered(mix.batch.values(piece));
    Values result;
    const auto take_from = [&](int rank) {
      for (std::int64_t row = 0; row < rows; ++row) {
        if (destination_of(rank, size, row, seed) == me)
          result.push_back(all[3 * rows * rank + row]);
      }
    };
    take_from(me);
    for (int rank = 0; rank < size; ++rank) {
      if (rank != me) take_from(rank);
    }
    return result;
  });
}

void transpose(Mix& mix) {
  TransposePlan& slabs = mix.slabs;
  const int me = mix.ctx.rank(), size = mix.ctx.size();
  const bool renews = renews_plan(mix, slabs.columns);
  if (renews) {
    // Every rank has some rows, and so a part in every call.
    slabs.rows = size * (1 + mix.pick(3));
    slabs.columns = size + mix.pick_count(mix.largest() / 8 / size);
  }
  const std::int64_t rows = slabs.rows, columns = slabs.columns;
  const std::int64_t height = rows / size;
  const std::int64_t left = start_of(columns, me, size), right = start_of(columns, me + 1, size);
  mix.describe(text(rows, " by ", columns, " floats"));
  const Piece in = mix.batch.take(height * columns, mix.pick_place());
  const Piece out = mix.batch.take(rows * (columns / size + 1), mix.pick_place());
  const Piece back = mix.batch.take(height * columns, mix.pick_place());
  const Strided<float**> have = in.as_matrix(height, columns),
                         want = out.as_matrix(rows, right - left);
  if (renews)
    slabs.plan =
        Irida::Redistribution<2>(mix.ctx, {{0, left}, {rows, right}},
                                 {{height * me, 0}, {height * (me + 1), columns}}, want, have);
  mix.batch.fill(in);
  mix.make_call([&] { slabs.plan.forward(Exec(), want, have); });
  mix.batch.spoil(in);
  mix.make_call([&] { slabs.plan.backward(Exec(), back.as_matrix(height, columns), want); });

  mix.batch.expect(back, [&mix, in] { return mix.batch.values(in); });
  mix.batch.expect(out, [&mix, in, rows, columns, left, right] {
    const Values all = mix.all_gathered(mix.batch.values(in));
    Values result;
    for (std::int64_t row = 0; row < rows; ++row)
      result.insert(result.end(), all.begin() + row * columns + left,
                    all.begin() + row * columns + right);
    return result;
  });
}

void shift(Mix& mix) {
  const int me = mix.ctx.rank();
  const std::int64_t count = mix.pick_count(mix.largest() / mix.ctx.size());
  const int steps = mix.pick(mix.ctx.size());
  const int from = rank_ahead(mix, me, -steps), to = rank_ahead(mix, me, steps);
  mix.describe(text(count, " floats to the rank that is ", steps, " ahead"));
  const Piece in = mix.batch.take(count, mix.pick_place());
  const Piece out = mix.batch.take(count, mix.pick_place());
  mix.batch.fill(in);
  const Exec exec;
  if (steps == 0 || mix.pick_alone(2) == 0) {
    mix.make_call([&] { Irida::send_receive(exec, mix.ctx, out.view, from, in.view, to); });
  } else {
    // Every ring has a rank that receives first, and one that sends first.
    if (me < to) mix.make_call([&] { Irida::receive(exec, mix.ctx, out.view, from); });
    mix.make_call([&] { Irida::send(exec, mix.ctx, in.view, to); });
    if (me > to) mix.make_call([&] { Irida::receive(exec, mix.ctx, out.view, from); });
  }
  mix.batch.spoil(in);
  mix.batch.expect(out, [&mix, in, from, count] {
    const Values all = mix.all_gathered(mix.batch.values(in));
    return Values(all.begin() + from * count, all.begin() + (from + 1) * count);
  });
}

}  // namespace Soak
