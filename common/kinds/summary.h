// The sentences that the summaries of several kinds share. A `result` must have its evidence and verdict.
#pragma once

#include <string>
#include <string_view>

#include "discern/v1/result.pb.h"

namespace discern {

// The default of Kind::summarize, for a binary classifier of ciphertexts.
void SummarizeClassifier(v1::Result& result);

// Like SummarizeClassifier, with `repetition` instead of the clause that DescribeRepeatedCiphertexts returns.
void SummarizeClassifierWithRepetition(v1::Result& result, const std::string& repetition);

// Sets `evidence.required_samples` of a classifier's result, whose test has the significance level `alpha`.
void SetRequiredSamples(v1::Result& result, double alpha);

// Returns "p = 0.42", or "p < 1e-300" for a value that would underflow.
std::string FormatPValue(double p_value);

// Returns the verdict's p-value, and the number of trials that it is corrected for.
std::string DescribeEvidence(const v1::Evidence& evidence);

// Returns a clause with the score on unseen samples, its interval and its p-value.
std::string DescribeUnseenScore(const v1::Result& result);

// Returns a clause on how many test ciphertexts of `subject` occurred in training.
std::string DescribeRepeatedCiphertexts(const v1::Result& result, const std::string& subject);

// Returns the sentences that state a classifier's verdict. `repetition` is used for VERDICT_MEMORIZED.
std::string DescribeClassifierVerdict(const v1::Result& result, const std::string& subject,
                                      const std::string& repetition);

// The next three return sentences with a leading space, to append to a summary, or "".

// Names a classical baseline that distinguishes `target` at significance `alpha`.
std::string DescribeBetterBaseline(const v1::Baselines& baselines, double alpha, std::string_view target);

// Says that `network` gives nearly every sample the same `output`, if it does.
std::string DescribeCollapse(const v1::TestMetrics& test, std::string_view network, std::string_view output);

// The end of a summary: corrections, excluded rows, how the files were read, and the spec's caveat.
std::string DescribeCaveats(const v1::Result& result);

}  // namespace discern
