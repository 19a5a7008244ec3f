#pragma once

// The transpose that a careful MPI code makes: it packs a block for each other rank that wants one,
// copies its own block while those are on their way, and unpacks.

#include <support/MpiExchange.hpp>
#include <support/Pencil.hpp>

#include <vector>

namespace Perf {

class MpiTranspose {
 public:
  /// Collective. `buffers` must have room for either pencil.
  MpiTranspose(MpiExchange& buffers, const Pencil& to, const Pencil& from);

  /// Fills `to` from the ranks' `from`.
  void run(const Exec& exec, MpiExchange::Path path);

 private:
  MpiExchange& m_buffers;
  Pencil m_to, m_from;
  MpiExchange::Messages m_sends, m_receives;
  /// The contents of each message, in the buffers and in the order of `from`.
  std::vector<Pencil> m_outgoing, m_incoming;
};

}  // namespace Perf
