/* The gateway's HTTP API, as a service. */
#ifndef WEIR_API_API_H
#define WEIR_API_API_H

#include "net/service.h"

/* Its context is a struct keeper, which has the gateway. */
extern const struct service_ops api_service;

#endif
