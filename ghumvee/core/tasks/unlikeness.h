// What the options of a run mean for IP-MON, where replicas may be unlike.
#pragma once

#include "broker/consultation.h"
#include "ghumvee/formats/config/run_options.h"

namespace tandem::tasks {

// Variants run the first program only. After an exec all replicas run the leader's file.
broker::Unlikeness unlikeness_for(const config::RunOptions& options, bool is_first_program);

}  // namespace tandem::tasks
