"""Copies the protocols' headers to the folder given, with parts that a run can take away.

Each part is left out when the environment variable WITHOUT names it.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STORE = "Arch::store(&word, value, MemoryOrder::{}, MemoryScope::System);"
LOAD = "return Arch::load(flag, {}, MemoryScope::System);"
PRELUDE = """#pragma once
#include <cstdlib>
#include <string_view>
inline bool without(std::string_view part) {
  static const char* const named = std::getenv("WITHOUT");
  return named != nullptr && part == named;
}
"""

# Header, its text, and what replaces that.
CHANGES = [
    (
        "core/src/impl/sync/Irida_Wait.hpp",
        STORE.format("Release"),
        f'if (without("release")) {STORE.format("Relaxed")} else {STORE.format("Release")}',
    ),
    (
        "core/src/impl/sync/Irida_Wait.hpp",
        LOAD.format("Arch::poll_order"),
        f'if (without("acquire")) {{ {LOAD.format("MemoryOrder::Relaxed")} }}'
        + LOAD.format("Arch::poll_order"),
    ),
    (
        "collectives/src/impl/dense/Irida_TileLoop.hpp",
        "some_rank(HandshakeFlag::in_zero_copy)",
        'some_rank(HandshakeFlag::in_zero_copy) && !without("exit_handshake")',
    ),
    (
        "collectives/src/impl/runtime/Irida_TeamChannel.hpp",
        "(m_handshakes + ahead) & 1",
        '(m_handshakes + ahead) & (without("second_slot") ? 0 : 1)',
    ),
    (
        "collectives/src/impl/neighbour/ghosts/Irida_GhostJob.hpp",
        "return message + (call & 1)",
        'return message + (call & (without("second_inbox") ? 0 : 1))',
    ),
    (
        "collectives/src/impl/neighbour/mailbox/Irida_MailRound.hpp",
        "return room + (round & 1)",
        'return room + (round & (without("second_area") ? 0 : 1))',
    ),
    (
        "collectives/src/impl/neighbour/pipes/Irida_Pipe.hpp",
        "if (has_room()) return true;",
        'if (has_room() || without("credit")) return true;',
    ),
    (
        "core/src/impl/remote/Irida_AccessQueue.hpp",
        "return reaches(turn(), lap());",
        'return without("turn") || reaches(turn(), lap());',
    ),
]

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "without.hpp").write_text(PRELUDE)
    texts = {header: (ROOT / header).read_text() for header, _, _ in CHANGES}
    for header, old, new in CHANGES:
        if texts[header].count(old) != 1:
            sys.exit(f"{header} no longer has one {old!r}; update {__file__}")
        texts[header] = texts[header].replace(old, new)
    for header, text in texts.items():
        copy = folder / header.partition("/src/")[2]
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text("#include <without.hpp>\n" + text)
