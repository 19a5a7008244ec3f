#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace Cli {

/// Keeps empty items, so "a," gives "a" and "".
std::vector<std::string_view> split_at_commas(std::string_view list);

/// The flags of a program, parsed with getopt_long. A value follows its flag as in `-n 20`, `-n20`,
/// `--iters 20` or `--iters=20`. Long names cannot be abbreviated, so that a new flag never changes
/// the meaning of an old command line. Mistakes throw Irida::InvalidArgument.
class Flags {
 public:
  /// Checks and stores a value. `flag` is the name that the user typed, for error messages.
  using Setter = std::function<void(std::string_view flag, std::string_view value)>;

  /// `short_name` is as in "-n", or empty; `long_name` is as in "--iters". A flag with an empty
  /// `value_name` takes no value.
  void add(std::string short_name, std::string long_name, std::string value_name, std::string help,
           Setter set);

  /// Calls the flags' setters from left to right, and returns the positional arguments. It skips
  /// those of Kokkos, `--kokkos-*`, and leaves `argv` as it is.
  std::vector<std::string> parse(int argc, char** argv);

  bool wants_help() const { return m_wants_help; }
  /// One line for each flag.
  std::string help() const;

  /// A size, as in "4096" or "64M".
  static Setter bytes(std::size_t& target);
  /// A whole number of at least `min`.
  static Setter count(int& target, int min);
  static Setter string(std::string& target);
  /// Some of the `choices` with commas between them, or "all".
  static Setter some_of(std::vector<std::string>& target, std::vector<std::string> choices);
  static Setter one_of(std::string& target, std::vector<std::string> choices);

 private:
  struct Flag {
    std::string short_name;
    std::string long_name;
    std::string value_name;
    std::string help;
    Setter set;
    int code;  ///< what getopt_long returns for it
  };

  std::vector<Flag> m_flags;
  bool m_wants_help = false;
};

}  // namespace Cli
