#include <cli/Flags.hpp>

#include <Irida_Error.hpp>
#include <impl/Irida_Settings.hpp>
#include <impl/util/Irida_Text.hpp>

#include <getopt.h>

#include <algorithm>
#include <utility>

namespace Cli {
namespace {

using Irida::InvalidArgument;
using Irida::Impl::text;

// What getopt_long returns, other than the letter of a flag.
constexpr int positional_code = 1;
constexpr int missing_value_code = ':';
constexpr int mistake_code = '?';  // an unknown flag, or a value for a flag that takes none
constexpr int first_long_only_code = 256;

/// "--iters" for "--iters=20", and "-n" for "-n20".
std::string_view name_in(std::string_view argument) {
  return argument.substr(0, argument.starts_with("--") ? argument.find('=') : 2);
}

std::string checked_choice(std::string_view flag, std::string_view value,
                           const std::vector<std::string>& choices) {
  if (std::ranges::find(choices, value) != choices.end()) return std::string(value);
  std::string list;
  for (const std::string& choice : choices) list += (list.empty() ? "" : ", ") + choice;
  throw InvalidArgument(text(flag, " is \"", value, "\"; expected one of ", list));
}

}  // namespace

std::vector<std::string_view> split_at_commas(std::string_view list) {
  std::vector<std::string_view> items;
  for (std::size_t first = 0; first <= list.size();) {
    const std::size_t last = std::min(list.find(',', first), list.size());
    items.push_back(list.substr(first, last - first));
    first = last + 1;
  }
  return items;
}

void Flags::add(std::string short_name, std::string long_name, std::string value_name,
                std::string help, Setter set) {
  int code = first_long_only_code + static_cast<int>(m_flags.size());
  if (!short_name.empty()) code = static_cast<unsigned char>(short_name.back());
  m_flags.push_back({.short_name = std::move(short_name),
                     .long_name = std::move(long_name),
                     .value_name = std::move(value_name),
                     .help = std::move(help),
                     .set = std::move(set),
                     .code = code});
}

std::vector<std::string> Flags::parse(int argc, char** argv) {
  // '-' has getopt_long return positional arguments where they stand, without reordering argv.
  // ':' has it print nothing, and tell a missing value from other mistakes.
  std::string short_options = "-:h";
  std::vector<option> long_options{{"help", no_argument, nullptr, 'h'}};
  for (const Flag& flag : m_flags) {
    const bool has_value = !flag.value_name.empty();
    if (!flag.short_name.empty())
      short_options += text(flag.short_name.back(), has_value ? ":" : "");
    const char* without_dashes = flag.long_name.c_str() + 2;
    long_options.push_back(
        {without_dashes, has_value ? required_argument : no_argument, nullptr, flag.code});
  }
  long_options.push_back({});

  std::vector<std::string> positional;
  optind = 0;  // resets getopt_long, which a library may have used
  for (int next = 1; next < argc; next = optind) {
    const std::string_view argument = argv[next];
    const int code = getopt_long(argc, argv, short_options.c_str(), long_options.data(), nullptr);
    if (argument.starts_with("--kokkos-")) continue;
    if (argument == "-h" || argument == "--help") {
      m_wants_help = true;
      continue;
    }
    if (code == positional_code && argument != "-") {
      positional.emplace_back(argument);
      continue;
    }

    const bool failed = code == mistake_code || code == missing_value_code;
    const auto flag = std::ranges::find(m_flags, failed ? optopt : code, &Flag::code);
    const std::string_view name = name_in(argument);
    // Comparing the names rejects the abbreviations that getopt_long allows.
    if (flag == m_flags.end() || (name != flag->short_name && name != flag->long_name))
      throw InvalidArgument(text("unknown flag ", argument, "; see --help"));
    if (code == missing_value_code) throw InvalidArgument(text(name, " needs a value"));
    if (code == mistake_code) throw InvalidArgument(text(name, " takes no value"));
    flag->set(name, flag->value_name.empty() ? "" : optarg);
  }
  return positional;
}

std::string Flags::help() const {
  constexpr std::size_t help_column = 28;
  std::string lines;
  for (const Flag& flag : m_flags) {
    std::string left = text("  ", flag.short_name.empty() ? "    " : flag.short_name + ", ",
                            flag.long_name, ' ', flag.value_name);
    left.resize(std::max(left.size() + 1, help_column), ' ');
    lines += left + flag.help + '\n';
  }
  return lines;
}

Flags::Setter Flags::bytes(std::size_t& target) {
  return [&](std::string_view flag, std::string_view value) {
    target = Irida::Impl::parse_bytes(flag, value);
  };
}

Flags::Setter Flags::count(int& target, int min) {
  return [&target, min](std::string_view flag, std::string_view value) {
    target = Irida::Impl::parse_count(flag, value);
    if (target < min)
      throw InvalidArgument(text(flag, " is ", target, "; expected at least ", min));
  };
}

Flags::Setter Flags::string(std::string& target) {
  return [&](std::string_view, std::string_view value) { target = value; };
}

Flags::Setter Flags::some_of(std::vector<std::string>& target, std::vector<std::string> choices) {
  return [&target, choices = std::move(choices)](std::string_view flag, std::string_view value) {
    target.clear();
    if (value == "all") {
      target = choices;
      return;
    }
    for (const std::string_view item : split_at_commas(value)) {
      std::string choice = checked_choice(flag, item, choices);
      if (std::ranges::find(target, choice) == target.end()) target.push_back(std::move(choice));
    }
  };
}

Flags::Setter Flags::one_of(std::string& target, std::vector<std::string> choices) {
  return [&target, choices = std::move(choices)](std::string_view flag, std::string_view value) {
    target = checked_choice(flag, value, choices);
  };
}

}  // namespace Cli
