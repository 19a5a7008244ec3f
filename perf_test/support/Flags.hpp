#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace Perf {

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

}  // namespace Perf
