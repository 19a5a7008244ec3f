#pragma once

#include <Irida_Context.hpp>
#include <Irida_DeviceContext.hpp>
#include <Irida_Error.hpp>
#include <Irida_GlobalView.hpp>
#include <Irida_SymmetricView.hpp>
#include <Irida_TraceSpan.hpp>
#include <Irida_Version.hpp>

#include <Irida_ChooseConfig.hpp>
#include <Irida_CollectiveConfig.hpp>
#include <Irida_Exchange.hpp>
#include <Irida_Field.hpp>
#include <Irida_Halo.hpp>
#include <Irida_HostValues.hpp>
#include <Irida_Mailbox.hpp>
#include <Irida_Migration.hpp>
#include <Irida_Movements.hpp>
#include <Irida_Operations.hpp>
#include <Irida_ParallelReduce.hpp>
#include <Irida_PendingReduction.hpp>
#include <Irida_Redistribution.hpp>
#include <Irida_Reductions.hpp>
#include <Irida_ReproducibleSum.hpp>
#include <Irida_SendReceive.hpp>
#include <Irida_Team.hpp>

#include <Irida_Fp8.hpp>
#include <Irida_Gemm.hpp>
#include <Irida_GemmConfig.hpp>
#include <Irida_Transposed.hpp>
