// The tokeniser. `_TOKEN` in text/scanning.py is its definition, and a test compares the two.

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace glocal::text {

// What Python says of a character; `_classify` in text/scanning.py sets these bits.
enum Class : uint8_t {
  kWord = 1,     // \w
  kDigit = 2,    // \d
  kInWord = 4,   // goes on with a word: \w, a combining mark or an invisible one
  kGap = 8,      // starts no token
  kLineEnd = 16,
  kHyphen = 32,
  kClassified = 128,
};

// `text` and `classes` have three zeros after their `size` entries, and one before.
class Scanner {
 public:
  Scanner(const uint32_t* text, const uint8_t* classes, int64_t size)
      : text_(text), classes_(classes), size_(size) {}

  std::vector<int64_t> starts, ends;
  std::vector<int32_t> word;      // each token's spelling, numbered in order of appearance
  std::vector<int32_t> examples;  // each spelling's first token
  std::vector<uint8_t> line_ends;  // before each token, up to 2

  void Run() {
    int lines = 2;
    for (int64_t at = 0; at < size_;) {
      if (Is(at, kGap)) {
        if (Is(at, kLineEnd) && !(text_[at] == '\n' && text_[at - 1] == '\r'))
          lines = std::min(lines + 1, 2);
        ++at;
        continue;
      }
      starts.push_back(at);
      ends.push_back(at = TokenEnd(at));
      line_ends.push_back(lines);
      lines = 0;
      Intern();
    }
  }

 private:
  bool Is(int64_t at, Class wanted) const { return classes_[at] & wanted; }
  bool IsApostrophe(int64_t at) const { return text_[at] == '\'' || text_[at] == 0x2019; }
  bool IsLoneS(int64_t at) const { return (text_[at] | 32) == 's' && !Is(at + 1, kWord); }
  bool IsCapitalOrDigit(int64_t at) const { return text_[at] - 'A' < 26 || text_[at] - '0' < 10; }

  int64_t TokenEnd(int64_t at) const {
    if (!Is(at, kWord)) return at + 1 + (IsApostrophe(at) && IsLoneS(at + 1));
    int64_t end = at;  // U.S.
    while (end < at + 64 && Is(end, kWord) && !Is(end, kDigit) && text_[end] != '_' &&
           text_[end + 1] == '.')
      end += 2;
    if (end >= at + 4 && !Is(end, kWord)) return end;

    do {
      for (end = at + 1; Is(end, kInWord);) ++end;
      at = PastJoint(end);
    } while (at > end && Is(at, kWord));
    const uint32_t sign = text_[end];  // C++, C#
    const int64_t past = end + (sign == '+' ? 1 + (text_[end + 1] == '+') : sign == '#');
    return Is(past, kWord) || text_[past] == '+' ? end : past;
  }

  // Skips what may join two parts of a word, if that is here.
  int64_t PastJoint(int64_t at) const {
    const uint32_t before = text_[at - 1], mark = text_[at];
    if (Is(at, kHyphen)) return PastLineEnd(at + 1);
    if (IsApostrophe(at)) return at + !IsLoneS(at + 1);
    if (mark == '.' || mark == ',') return at + (Is(at - 1, kDigit) && Is(at + 1, kDigit));
    if (mark == '/' || mark == '&') return at + (IsCapitalOrDigit(at - 1) && IsCapitalOrDigit(at + 1));
    if (mark == 0x200c || mark == 0x200d) return at + (before >= 0x600 && before <= 0xdff);
    return before == 0xad ? PastLineEnd(at) : at;
  }

  int64_t PastBlanks(int64_t at) const {
    while (text_[at] == ' ' || text_[at] == '\t') ++at;
    return at;
  }

  int64_t PastLineEnd(int64_t at) const {
    const int64_t end = PastBlanks(at);
    if (text_[end] != '\r' && text_[end] != '\n') return at;
    return PastBlanks(end + 1 + (text_[end] == '\r' && text_[end + 1] == '\n'));
  }

  // Gives the slot that holds a token's spelling, or the free one where it belongs.
  int32_t& SlotOf(size_t token) {
    const uint32_t *first = text_ + starts[token], *last = text_ + ends[token];
    uint64_t hash = 0;
    for (const uint32_t* c = first; c != last; ++c) hash = (hash + *c + 1) * 0x9E3779B97F4A7C15u;
    for (size_t at = hash >> 32;; ++at) {
      int32_t& slot = slots_[at & (slots_.size() - 1)];
      if (slot < 0) return slot;
      const int32_t other = examples[slot];
      if (std::equal(first, last, text_ + starts[other], text_ + ends[other])) return slot;
    }
  }

  void Intern() {
    if (2 * examples.size() >= slots_.size()) {
      slots_.assign(std::max<size_t>(4 * slots_.size(), 1024), -1);
      for (size_t i = 0; i < examples.size(); ++i) SlotOf(examples[i]) = i;
    }
    int32_t& slot = SlotOf(word.size());
    if (slot < 0) {
      slot = examples.size();
      examples.push_back(word.size());
    }
    word.push_back(slot);
  }

  const uint32_t* text_;
  const uint8_t* classes_;
  int64_t size_;
  std::vector<int32_t> slots_;
};

}  // namespace glocal::text
