#pragma once

// Irida's version. The build reads these three lines, so this is the only place that states it.
#define IRIDA_VERSION_MAJOR 0
#define IRIDA_VERSION_MINOR 1
#define IRIDA_VERSION_PATCH 0

/// The version as one number for `#if`, formed like KOKKOS_VERSION: 1.2.3 is 10203.
#define IRIDA_VERSION \
  (IRIDA_VERSION_MAJOR * 10000 + IRIDA_VERSION_MINOR * 100 + IRIDA_VERSION_PATCH)

/// The version as a string literal, such as "1.2.3".
#define IRIDA_VERSION_STRING \
  IRIDA_IMPL_DOTTED(IRIDA_VERSION_MAJOR, IRIDA_VERSION_MINOR, IRIDA_VERSION_PATCH)

// Two steps, so that the arguments are expanded before they are quoted.
#define IRIDA_IMPL_DOTTED(x, y, z) IRIDA_IMPL_QUOTE_DOTTED(x, y, z)
#define IRIDA_IMPL_QUOTE_DOTTED(x, y, z) #x "." #y "." #z
