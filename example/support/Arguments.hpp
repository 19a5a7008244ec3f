#pragma once

#include <charconv>
#include <string>

/// The whole number from `least` to `most` that `word` spells, or else -1.
inline long count_in(const std::string& word, long least, long most) {
  long count = -1;
  const char* end = word.data() + word.size();
  const bool is_number = std::from_chars(word.data(), end, count).ptr == end;
  return is_number && count >= least && count <= most ? count : -1;
}
