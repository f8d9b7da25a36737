// A text's candidate phrases. `plain_candidates` in papers/candidates.py is the reference: it gives
// the rules their reasons, and a test compares the two.

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace glocal::text {

// As `Tag` in text/tagging.py.
enum Tag : int8_t {
  kNoun, kPlural, kName, kAdjective, kGerund, kParticiple, kVerb, kVerbS, kAdverb, kNumber, kOf,
  kPossessive, kDeterminer, kPreposition, kStop = 18,
};

struct TaggedText {
  int64_t size;
  const uint64_t* keys;
  const int8_t* tags;
  const bool *joins, *opens_paragraph, *in_body;
};

// The candidates that have enough evidence, in the order of their keys.
class Candidates {
 public:
  std::vector<uint64_t> keys;
  std::vector<int64_t> length, bounds{0}, start;
  std::vector<uint8_t> whole;

  Candidates(const TaggedText& text, int max_words, int plain_words, int early) : text_(text) {
    std::vector<Run> runs;
    for (int64_t at = 0; at < text.size; ++at) AddRuns(at, max_words, runs);
    Sort(runs);
    for (auto first = runs.begin(), last = first; first != runs.end(); first = last) {
      int count = 0;
      bool nominal = false, stands_alone = false, salient = false;
      for (; last != runs.end() && last->key == first->key; ++last) {
        if (!text.in_body[last->start]) continue;
        salient |= ++count > 1 || last->start < early;
        nominal |= last->ends_in_noun;
        stands_alone |= last->bounded;
      }
      const bool plain = !first->joiner && first->length <= plain_words;
      if (nominal + stands_alone + salient < (plain ? 2 : 3)) continue;
      if (first->joiner == kPreposition && count <= 2) continue;
      keys.push_back(first->key);
      length.push_back(first->length);
      for (auto run = first; run != last; ++run) {
        start.push_back(run->start);
        whole.push_back(run->whole);
      }
      bounds.push_back(start.size());
    }
  }

 private:
  struct Run {
    uint64_t key;
    int32_t start;
    int8_t length, joiner;
    bool ends_in_noun : 1, bounded : 1, whole : 1;
  };

  bool IsContent(int64_t at) const { return text_.tags[at] <= kNumber; }
  bool GoesOn(int64_t at) const { return at < text_.size && !text_.opens_paragraph[at]; }

  void AddRuns(int64_t at, int max_words, std::vector<Run>& runs) const {
    if (!IsContent(at)) return;
    const int8_t head = text_.tags[at], before = at && GoesOn(at) ? text_.tags[at - 1] : kStop;
    const bool opens = before != kNoun && before != kName && head != kVerbS && head != kAdverb &&
                       head != kNumber;
    Run run{0, int32_t(at), 0, 0, false, false, false};
    bool has_word = false;
    for (int64_t end = at + 1; end <= at + max_words; ++end) {
      const int8_t last = text_.tags[end - 1], after = GoesOn(end) ? text_.tags[end] : kStop;
      run.key = run.key * 0x9E3779B97F4A7C15u + text_.keys[end - 1];
      run.length = end - at;
      has_word |= last < kNumber;
      if (last > kNumber) {
        run.joiner = last;
      } else if (has_word) {
        const bool verb = last == kVerb || last == kVerbS;
        run.ends_in_noun = last <= kName || last == kGerund ||
                           (verb && after > kNumber && after != kDeterminer);
        run.bounded = opens && after > kName;
        run.whole = run.bounded && before != kAdjective && before != kPlural;
        runs.push_back(run);
      }
      if (!GoesOn(end) || !(IsContent(end) || (text_.joins[end] && !run.joiner))) return;
    }
  }

  // Keys are hashes, so their top bits spread the runs evenly. Equal keys stay in text order.
  static void Sort(std::vector<Run>& runs) {
    int shift = 63;
    while (size_t{1} << (64 - shift) < runs.size()) --shift;
    std::vector<uint32_t> ends((size_t{1} << (64 - shift)) + 1);
    for (const Run& run : runs) ++ends[(run.key >> shift) + 1];
    for (size_t i = 1; i < ends.size(); ++i) ends[i] += ends[i - 1];
    std::vector<Run> sorted(runs.size());
    for (const Run& run : runs) sorted[ends[run.key >> shift]++] = run;
    const auto by_key = [](const Run& a, const Run& b) { return a.key < b.key; };
    auto first = sorted.begin();
    for (uint32_t end : ends) {
      const auto last = sorted.begin() + end;
      if (!std::is_sorted(first, last, by_key)) std::stable_sort(first, last, by_key);
      first = last;
    }
    runs.swap(sorted);
  }

  const TaggedText text_;
};

}  // namespace glocal::text
