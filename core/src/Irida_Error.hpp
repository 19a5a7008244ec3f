#pragma once

#include <stdexcept>

// A program that hides its symbols must still catch what a shared Irida throws.
#pragma GCC visibility push(default)

namespace Irida {

/// The base of everything that Irida throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument, option or environment variable that Irida cannot accept.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// Some rank's output is too short for what all_to_all_v, or another of the _v collectives, would
/// send it. All ranks throw this, and can call again with more room.
class OutputTooSmall : public InvalidArgument {
 public:
  using InvalidArgument::InvalidArgument;
};

/// The heap, or the memory behind it, is too small.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A wait outlasted the context's time-out.
class Timeout : public Error {
 public:
  using Error::Error;
};

/// Ranks made different calls where they must make the same one.
class Disagreement : public Error {
 public:
  using Error::Error;
};

}  // namespace Irida

#pragma GCC visibility pop
