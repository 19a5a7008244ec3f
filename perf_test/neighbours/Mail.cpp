// A Mailbox's round. The MPI version has the same kernels, and joins the links to each rank into
// one message. It does not send a rank's links to itself.

#include <neighbours/Bench.hpp>

#include <Irida_Mailbox.hpp>

#include <algorithm>
#include <numeric>

namespace Perf {
namespace {

constexpr int link_count = 26;
using Rows = Kokkos::View<double**, Kokkos::LayoutRight, Exec::memory_space>;

/// Stands in for an Outbox or an Inbox.
struct MpiBoxes {
  Kokkos::Array<double*, link_count> data;
  Kokkos::Array<int, link_count> count;

  KOKKOS_FUNCTION Irida::Outbox<double>::view_type operator()(int link) const {
    return Irida::Outbox<double>::view_type(data[link], count[link]);
  }
};

KOKKOS_INLINE_FUNCTION void copy_element(double& in_box, const double& in_row,
                                         std::true_type /*packs*/) {
  in_box = in_row;
}
KOKKOS_INLINE_FUNCTION void copy_element(const double& in_box, double& in_row,
                                         std::false_type /*packs*/) {
  in_row = in_box;
}

/// Copies row l of `rows` to box l, or back. A work item is an element on a GPU, and a link on a
/// CPU.
template <bool Packs, class Boxes>
void copy_links(const Exec& exec, const Boxes& boxes, const Rows& rows) {
  const int items = on_gpu ? rows.extent_int(1) : 1;
  Kokkos::parallel_for(
      "copy links", Range(exec, 0, link_count * items), KOKKOS_LAMBDA(int item) {
        const auto box = boxes(item / items);
        double* row = &rows(item / items, 0);
        const int end =
            on_gpu ? Kokkos::min(item % items + 1, box.extent_int(0)) : box.extent_int(0);
        for (int k = item % items; k < end; ++k) {
          copy_element(box(k), row[k], std::bool_constant<Packs>{});
        }
      });
}

void write_rows(const Rows& rows, int rank, int version) {
  Kokkos::parallel_for(
      "write", Range(0, rows.size()),
      KOKKOS_LAMBDA(int i) { rows.data()[i] = value_at(rank, i, version); });
  Kokkos::fence();
}

/// `bytes` are those of a face, an edge and a corner.
void add_mailbox_row(Bench& bench, const std::array<int, 3>& bytes) {
  const int me = bench.ctx.rank();
  // Link l goes in direction l, and comes from the opposite one.
  std::vector<Irida::Link> links;
  std::vector<int> senders;
  for (int direction = 0; direction < 27; ++direction) {
    const std::array step{direction / 9 - 1, direction / 3 % 3 - 1, direction % 3 - 1};
    if (direction == 13) continue;
    links.push_back({bench.neighbour(step), bytes[2 - std::ranges::count(step, 0)] / 8});
    senders.push_back(bench.neighbour({-step[0], -step[1], -step[2]}));
  }
  std::vector<int> by_receiver(link_count), by_sender(link_count);
  std::iota(by_receiver.begin(), by_receiver.end(), 0);
  by_sender = by_receiver;
  std::ranges::sort(by_receiver, {}, [&](int l) { return std::pair(links[l].rank, l); });
  std::ranges::sort(by_sender, {}, [&](int l) { return std::pair(senders[l], l); });

  MpiBoxes packed{}, arrived{};
  MpiExchange::Messages sends, receives;
  const auto append = [](MpiExchange::Messages& messages, int rank, std::int64_t& offset,
                         std::int64_t count) {
    if (messages.empty() || messages.back().rank != rank)
      messages.push_back({rank, 0, 8 * offset, 0});
    messages.back().bytes += 8 * count;
    offset += count;
  };
  std::int64_t sent = 0, received = 0, elements = 0;
  for (const bool is_own : {false, true}) {
    MpiExchange::Messages unsent;
    for (const int l : by_receiver) {
      if ((links[l].rank == me) != is_own) continue;
      packed.data[l] = bench.buffers.outgoing<double>() + sent;
      packed.count[l] = static_cast<int>(links[l].capacity);
      append(is_own ? unsent : sends, links[l].rank, sent, links[l].capacity);
    }
  }
  for (int s = 0; s < link_count; ++s) {
    const int l = by_sender[s];
    arrived.data[s] =
        senders[l] == me ? packed.data[l] : bench.buffers.incoming<double>() + received;
    elements += arrived.count[s] = packed.count[l];
    if (senders[l] != me) append(receives, senders[l], received, links[l].capacity);
  }

  MpiExchange::Messages single_sends, single_receives;
  for (int n = 0; n < link_count; ++n) {
    const int to = by_receiver[n], from = by_sender[n];
    if (links[to].rank != me)
      single_sends.push_back({links[to].rank, to,
                              8 * (packed.data[to] - bench.buffers.outgoing<double>()),
                              8 * links[to].capacity});
    if (senders[from] != me)
      single_receives.push_back({senders[from], from,
                                 8 * (arrived.data[n] - bench.buffers.incoming<double>()),
                                 8 * links[from].capacity});
  }

  const int longest = std::ranges::max(bytes) / 8;
  const Rows in("in", link_count, longest), out("out", link_count, longest);
  const Irida::Mailbox<double> mail(bench.ctx, links);
  const Exec& exec = bench.exec;
  const auto by_mpi = [&](bool joins) {
    return [&, joins](MpiExchange::Path path) {
      copy_links<true>(exec, packed, in);
      bench.buffers.run(exec, MPI_COMM_WORLD, path, joins ? sends : single_sends,
                        joins ? receives : single_receives);
      copy_links<false>(exec, arrived, out);
    };
  };
  int version = 0;
  bench.add_row({{"size", "B", 8 * elements},
                 {"face", "B", std::int64_t{bytes[0]}},
                 {"corner", "B", std::int64_t{bytes[2]}}},
                {.by_irida =
                     [&] {
                       copy_links<true>(exec, mail.send_begin(exec), in);
                       mail.send_end(exec);
                       copy_links<false>(exec, mail.receive_begin(exec), out);
                       mail.receive_end(exec);
                     },
                 .by_mpi = by_mpi(true),
                 .rewrite =
                     [&](bool all) {
                       write_rows(in, me, ++version);
                       if (all) write_rows(out, -1, version);
                     },
                 .wrong =
                     [&] {
                       const auto found =
                           Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), out);
                       std::int64_t wrong = 0;
                       for (int s = 0; s < link_count; ++s) {
                         const int l = by_sender[s];
                         for (int k = 0; k < arrived.count[s]; ++k)
                           wrong += found(s, k) == value_at(senders[l],
                                                            std::int64_t{l} * longest + k, version)
                                        ? 0
                                        : 1;
                       }
                       return wrong;
                     },
                 .by_mpi_unjoined = by_mpi(false)});
}

}  // namespace

void time_mailbox(Bench& bench) {
  bench.report.begin_table("mailbox", "26 links of doubles");
  for (int bytes = 1 << 10; bytes <= 64 << 10; bytes *= 4)
    add_mailbox_row(bench, {bytes, bytes, bytes});
  add_mailbox_row(bench, {64 << 10, 8 << 10, 1 << 10});
  bench.report.end_table();
}

}  // namespace Perf
