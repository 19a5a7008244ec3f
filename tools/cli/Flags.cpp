#include <cli/Flags.hpp>

#include <Irida_Error.hpp>
#include <impl/Irida_Settings.hpp>
#include <impl/util/Irida_Text.hpp>

#include <algorithm>
#include <utility>

namespace Cli {
namespace {

using Irida::InvalidArgument;
using Irida::Impl::text;

std::string chosen(std::string_view flag, std::string_view value,
                   const std::vector<std::string>& choices) {
  if (std::ranges::find(choices, value) != choices.end()) return std::string(value);
  std::string list;
  for (const std::string& choice : choices) list += (list.empty() ? "" : ", ") + choice;
  throw InvalidArgument(text(flag, " is \"", value, "\"; expected one of ", list));
}

}  // namespace

void Flags::add(std::string letter, std::string name, std::string value_name, std::string help,
                Setter set) {
  m_flags.push_back(
      {std::move(letter), std::move(name), std::move(value_name), std::move(help), std::move(set)});
}

std::vector<std::string> Flags::parse(int argc, char** argv) {
  std::vector<std::string> words;
  for (int i = 1; i < argc; ++i) {
    const std::string_view word = argv[i];
    if (word == "-h" || word == "--help") {
      m_wants_help = true;
    } else if (!word.starts_with('-')) {
      words.emplace_back(word);
    } else if (!word.starts_with("--kokkos-")) {
      // The value follows as the next word, or as in --name=value and -n20.
      const bool is_long = word.starts_with("--");
      const std::string_view given = word.substr(0, is_long ? word.find('=') : 2);
      const auto flag = std::ranges::find(m_flags, given, is_long ? &Flag::name : &Flag::letter);
      if (flag == m_flags.end()) throw InvalidArgument(text("unknown flag ", word, "; see --help"));
      const bool attached = given.size() < word.size();
      if (flag->value_name.empty()) {
        if (attached) throw InvalidArgument(text(given, " takes no value"));
        flag->set(given, "");
      } else if (attached) {
        flag->set(given, word.substr(given.size() + (is_long ? 1 : 0)));
      } else if (++i < argc) {
        flag->set(given, argv[i]);
      } else {
        throw InvalidArgument(text(given, " needs a value"));
      }
    }
  }
  return words;
}

std::string Flags::help() const {
  std::string lines;
  for (const Flag& flag : m_flags) {
    std::string left = text("  ", flag.letter.empty() ? "    " : flag.letter + ", ", flag.name, ' ',
                            flag.value_name);
    left.resize(std::max<std::size_t>(left.size() + 1, 28), ' ');
    lines += left + flag.help + '\n';
  }
  return lines;
}

Flags::Setter Flags::bytes(std::size_t& target) {
  return [&](std::string_view flag, std::string_view value) {
    target = Irida::Impl::parse_bytes(flag, value);
  };
}

Flags::Setter Flags::count(int& target, int least) {
  return [&target, least](std::string_view flag, std::string_view value) {
    target = Irida::Impl::parse_count(flag, value);
    if (target < least)
      throw InvalidArgument(text(flag, " is ", target, "; expected at least ", least));
  };
}

Flags::Setter Flags::word(std::string& target) {
  return [&](std::string_view, std::string_view value) { target = value; };
}

Flags::Setter Flags::some_of(std::vector<std::string>& target, std::vector<std::string> choices) {
  return [&target, choices = std::move(choices)](std::string_view flag, std::string_view value) {
    target.clear();
    if (value == "all") {
      target = choices;
      return;
    }
    for (std::size_t first = 0; first <= value.size();) {
      const std::size_t last = std::min(value.find(',', first), value.size());
      std::string one = chosen(flag, value.substr(first, last - first), choices);
      if (std::ranges::find(target, one) == target.end()) target.push_back(std::move(one));
      first = last + 1;
    }
  };
}

Flags::Setter Flags::one_of(std::string& target, std::vector<std::string> choices) {
  return [&target, choices = std::move(choices)](std::string_view flag, std::string_view value) {
    target = chosen(flag, value, choices);
  };
}

}  // namespace Cli
