#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace Cli {

/// A command line of flags with values. Mistakes throw Irida::InvalidArgument.
class Flags {
 public:
  using Setter = std::function<void(std::string_view flag, std::string_view value)>;

  /// `letter` may be empty. A flag with an empty `value_name` takes no value.
  void add(std::string letter, std::string name, std::string value_name, std::string help,
           Setter set);

  /// Returns the words that are not flags. Flags for Kokkos are passed over.
  std::vector<std::string> parse(int argc, char** argv);

  bool wants_help() const { return m_wants_help; }
  std::string help() const;

  static Setter bytes(std::size_t& target);
  static Setter count(int& target, int least);
  static Setter word(std::string& target);
  /// A list with commas, or "all", of the `choices`.
  static Setter some_of(std::vector<std::string>& target, std::vector<std::string> choices);
  static Setter one_of(std::string& target, std::vector<std::string> choices);

 private:
  struct Flag {
    std::string letter;
    std::string name;
    std::string value_name;
    std::string help;
    Setter set;
  };

  std::vector<Flag> m_flags;
  bool m_wants_help = false;
};

/// The enumerators by the names that to_string() gives them.
template <class Enum>
std::vector<std::string> names_up_to(Enum last) {
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(last); ++i)
    names.emplace_back(to_string(static_cast<Enum>(i)));
  return names;
}

template <class Enum, class List>
Enum named(const List& names, const std::string& name) {
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

}  // namespace Cli
