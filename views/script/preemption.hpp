#pragma once

namespace coppice::script {

/// From now on, a script that overruns inside a built-in function is stopped too, by SIGVTALRM. Signals
/// belong to the program, so the libraries never call this. Call it before any script runs.
void allow_preemption();

}  // namespace coppice::script
