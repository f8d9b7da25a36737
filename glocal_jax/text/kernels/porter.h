// Porter's stemmer for ASCII words. text/stemming.py is its reference, and a test compares the two.

#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace glocal::text::porter {

using View = std::string_view;

inline bool Ends(View word, View ending) {
  return word.size() >= ending.size() && word.substr(word.size() - ending.size()) == ending;
}

inline View Less(View word, size_t letters) { return word.substr(0, word.size() - letters); }

// A word's vowels and consonants.
struct Form {
  int measure = 0;      // how often a consonant follows a vowel
  bool has_vowel = false;
  unsigned vowels = 0;  // a bit for each of the last letters, the very last lowest
  bool is_short;        // like "hop"

  explicit Form(View word) {
    bool vowel = true;
    for (char c : word) {
      vowel = c == 'a' || c == 'e' || c == 'i' || c == 'o' || c == 'u' || (c == 'y' && !vowel);
      measure += !vowel && (vowels & 1);
      has_vowel |= vowel;
      vowels = vowels << 1 | vowel;
    }
    is_short = measure == 1 && word.size() >= 3 && (vowels & 7) == 2 &&
               View("wxy").find(word.back()) == View::npos;
  }
};

inline void Uninflect(std::string& word) {
  if (Ends(word, "sses") || Ends(word, "ies")) word.resize(word.size() - 2);
  else if (Ends(word, "s") && !Ends(word, "ss")) word.pop_back();
  const View rest = Less(word, Ends(word, "ed") ? 2 : Ends(word, "ing") ? 3 : 0);
  if (Ends(word, "eed")) {
    if (Form(Less(word, 3)).measure) word.pop_back();
  } else if (const Form form(rest); rest.size() < word.size() && form.has_vowel) {
    const size_t size = rest.size();
    const char last = rest.back();
    const bool doubled = size > 1 && rest[size - 2] == last && !(form.vowels & 1);
    const bool needs_e = Ends(rest, "at") || Ends(rest, "bl") || Ends(rest, "iz") || form.is_short;
    word.resize(size - (doubled && View("lsz").find(last) == View::npos));
    if (!doubled && needs_e) word += 'e';
  }
  if (Ends(word, "y") && Form(Less(word, 1)).has_vowel) word.back() = 'i';
}

struct Rule {
  View ending, replacement = "";
};

// Replaces the longest of the endings, if the rest's measure exceeds `measure`.
inline void Replace(std::string& word, int measure, std::initializer_list<Rule> rules) {
  const Rule* best = nullptr;
  for (const Rule& rule : rules)
    if (Ends(word, rule.ending) && (!best || rule.ending.size() > best->ending.size())) best = &rule;
  if (!best) return;
  const View rest = Less(word, best->ending.size());
  if (Form(rest).measure <= measure) return;
  if (best->ending == "ion" && rest.back() != 's' && rest.back() != 't') return;
  word.resize(rest.size());
  word += best->replacement;
}

inline std::string Stem(std::string word) {
  if (word.size() <= 2) return word;
  Uninflect(word);
  Replace(word, 0, {{"ational", "ate"}, {"tional", "tion"}, {"enci", "ence"}, {"anci", "ance"},
                    {"izer", "ize"}, {"bli", "ble"}, {"alli", "al"}, {"entli", "ent"}, {"eli", "e"},
                    {"ousli", "ous"}, {"logi", "log"}, {"ization", "ize"}, {"ation", "ate"},
                    {"ator", "ate"}, {"alism", "al"}, {"iveness", "ive"}, {"fulness", "ful"},
                    {"ousness", "ous"}, {"aliti", "al"}, {"iviti", "ive"}, {"biliti", "ble"}});
  Replace(word, 0, {{"icate", "ic"}, {"ative"}, {"alize", "al"}, {"iciti", "ic"}, {"ical", "ic"},
                    {"ful"}, {"ness"}});
  Replace(word, 1, {{"al"}, {"ance"}, {"ence"}, {"er"}, {"ic"}, {"able"}, {"ible"}, {"ant"},
                    {"ement"}, {"ment"}, {"ent"}, {"ion"}, {"ou"}, {"ism"}, {"ate"}, {"iti"},
                    {"ous"}, {"ive"}, {"ize"}});
  if (Ends(word, "e"))
    if (const Form rest(Less(word, 1)); rest.measure && !rest.is_short) word.pop_back();
  if (Ends(word, "ll") && Form(word).measure > 1) word.pop_back();
  return word;
}

}  // namespace glocal::text::porter
