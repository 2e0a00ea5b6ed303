#include "client/output/latex.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "common/base/text.h"
#include "common/base/unicode.h"

namespace discern {
namespace {

struct LatexSymbol {
  char32_t code_point;
  std::string_view command;
};

// `accented_letters[i]` is `base_letters[i]` under the accent `command`.
struct LatexAccent {
  char command;
  std::u32string_view accented_letters;
  std::string_view base_letters;
};

// All of these commands work in OT1, LaTeX's default font encoding.
constexpr auto kMathSymbols = std::to_array<LatexSymbol>({
    {U'α', "alpha"},
    {U'β', "beta"},
    {U'γ', "gamma"},
    {U'δ', "delta"},
    {U'ε', "varepsilon"},
    {U'ζ', "zeta"},
    {U'η', "eta"},
    {U'θ', "theta"},
    {U'ι', "iota"},
    {U'κ', "kappa"},
    {U'λ', "lambda"},
    {U'μ', "mu"},
    {U'ν', "nu"},
    {U'ξ', "xi"},
    {U'π', "pi"},
    {U'ρ', "rho"},
    {U'ς', "varsigma"},
    {U'σ', "sigma"},
    {U'τ', "tau"},
    {U'υ', "upsilon"},
    {U'φ', "varphi"},
    {U'χ', "chi"},
    {U'ψ', "psi"},
    {U'ω', "omega"},
    {U'ϑ', "vartheta"},
    {U'ϕ', "phi"},
    {U'ϵ', "epsilon"},
    {U'µ', "mu"},
    {U'Γ', "Gamma"},
    {U'Δ', "Delta"},
    {U'Θ', "Theta"},
    {U'Λ', "Lambda"},
    {U'Ξ', "Xi"},
    {U'Π', "Pi"},
    {U'Σ', "Sigma"},
    {U'Υ', "Upsilon"},
    {U'Φ', "Phi"},
    {U'Ψ', "Psi"},
    {U'Ω', "Omega"},
    {U'∆', "Delta"},
    {U'±', "pm"},
    {U'×', "times"},
    {U'÷', "div"},
    {U'·', "cdot"},
    {U'¬', "neg"},
    {U'≤', "leq"},
    {U'≥', "geq"},
    {U'≠', "neq"},
    {U'≈', "approx"},
    {U'≡', "equiv"},
    {U'∞', "infty"},
    {U'∈', "in"},
    {U'∧', "wedge"},
    {U'∨', "vee"},
    {U'⊕', "oplus"},
    {U'⊗', "otimes"},
    {U'≪', "ll"},
    {U'≫', "gg"},
    {U'←', "leftarrow"},
    {U'→', "rightarrow"},
    {U'↔', "leftrightarrow"},
    {U'⇒', "Rightarrow"},
    {U'∇', "nabla"},
    {U'∑', "Sigma"},
    {U'√', "surd"},
    {U'ℓ', "ell"},
});
constexpr auto kTextSymbols = std::to_array<LatexSymbol>({
    {U'ß', "ss"},
    {U'æ', "ae"},
    {U'Æ', "AE"},
    {U'œ', "oe"},
    {U'Œ', "OE"},
    {U'ø', "o"},
    {U'Ø', "O"},
    {U'ł', "l"},
    {U'Ł', "L"},
    {U'ı', "i"},
    {U'–', "textendash"},
    {U'—', "textemdash"},
    {U'‘', "textquoteleft"},
    {U'’', "textquoteright"},
    {U'“', "textquotedblleft"},
    {U'”', "textquotedblright"},
    {U'…', "dots"},
    {U'°', "textdegree"},
    {U'§', "S"},
});
constexpr auto kAccents = std::to_array<LatexAccent>({
    {'`', U"ÀÈÌÒÙàèìòù", "AEIOUaeiou"},
    {'\'', U"ÁÉÍÓÚÝáéíóúýĆćĹĺŃńŔŕŚśŹź", "AEIOUYaeiouyCcLlNnRrSsZz"},
    {'^', U"ÂÊÎÔÛâêîôûĈĉĜĝĤĥĴĵŜŝŴŵŶŷ", "AEIOUaeiouCcGgHhJjSsWwYy"},
    {'~', U"ÃÑÕãñõĨĩŨũ", "ANOanoIiUu"},
    {'=', U"ĀāĒēĪīŌōŪū", "AaEeIiOoUu"},
    {'u', U"ĂăĔĕĞğĬĭŎŏŬŭ", "AaEeGgIiOoUu"},
    {'.', U"ĊċĖėĠġİŻż", "CcEeGgIZz"},
    {'"', U"ÄËÏÖÜäëïöüÿŸ", "AEIOUaeiouyY"},
    {'r', U"ÅåŮů", "AaUu"},
    {'H', U"ŐőŰű", "OoUu"},
    {'v', U"ČčĎďĚěĽľŇňŘřŠšŤťŽž", "CcDdEeLlNnRrSsTtZz"},
    {'c', U"ÇçĢģĶķĻļŅņŖŗŞşŢţ", "CcGgKkLlNnRrSsTt"},
});

// LaTeX has no commands for the Greek letters that look like Latin ones.
constexpr std::u32string_view kGreekHomoglyphs = U"ΑΒΕΖΗΙΚΜΝΟΡΤΧο";
constexpr std::string_view kLatinHomoglyphs = "ABEZHIKMNOPTXo";
constexpr std::u32string_view kSuperscriptDigits = U"⁰¹²³⁴⁵⁶⁷⁸⁹";
constexpr std::u32string_view kSubscriptDigits = U"₀₁₂₃₄₅₆₇₈₉";

std::string FormatLatexCharacter(char32_t code_point) {
  if (code_point < 0x80) return {static_cast<char>(code_point)};
  if (code_point == U'−') return "$-$";
  if (const auto symbol = std::ranges::find(kMathSymbols, code_point, &LatexSymbol::code_point);
      symbol != kMathSymbols.end())
    return absl::StrCat("$\\", symbol->command, "$");
  if (const auto symbol = std::ranges::find(kTextSymbols, code_point, &LatexSymbol::code_point);
      symbol != kTextSymbols.end())
    return absl::StrCat("\\", symbol->command, "{}");
  for (const auto& [command, accented_letters, base_letters] : kAccents) {
    if (accented_letters.contains(code_point))
      return absl::StrFormat("\\%c{%c}", command, base_letters[accented_letters.find(code_point)]);
  }
  if (kGreekHomoglyphs.contains(code_point)) return {kLatinHomoglyphs[kGreekHomoglyphs.find(code_point)]};
  if (kSuperscriptDigits.contains(code_point))
    return absl::StrCat("$^", kSuperscriptDigits.find(code_point), "$");
  if (kSubscriptDigits.contains(code_point))
    return absl::StrCat("$_", kSubscriptDigits.find(code_point), "$");
  // Only XeTeX and LuaTeX define \Umathchar, and they can typeset any character of the document's font.
  return absl::StrFormat(R"({\ifdefined\Umathchar\symbol{%1$d}\else[U+%1$04X]\fi})",
                         static_cast<uint32_t>(code_point));
}

}  // namespace

std::string EscapeLatex(std::string_view text) {
  // "[" or "*" after the \\ that ends a table row would be parsed as its argument, and "--" is a ligature.
  const std::string escaped =
      absl::StrReplaceAll(EscapeControlCharacters(text), {{"\\", "\\textbackslash{}"},
                                                          {"{", "\\{"},
                                                          {"}", "\\}"},
                                                          {"$", "\\$"},
                                                          {"&", "\\&"},
                                                          {"#", "\\#"},
                                                          {"%", "\\%"},
                                                          {"_", "\\_"},
                                                          {"^", "\\textasciicircum{}"},
                                                          {"~", "\\textasciitilde{}"},
                                                          {"<", "\\textless{}"},
                                                          {">", "\\textgreater{}"},
                                                          {"|", "\\textbar{}"},
                                                          {"`", "\\textasciigrave{}"},
                                                          {"[", "{[}"},
                                                          {"*", "{*}"},
                                                          {"--", "-{}-{}"}});
  std::string latex;
  for (std::string_view rest = escaped; !rest.empty();) latex += FormatLatexCharacter(ConsumeCodePoint(rest));
  return latex;
}

}  // namespace discern
