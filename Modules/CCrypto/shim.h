#pragma once

#if !__has_include(<openssl/evp.h>)
#error "EndpointChecksums needs OpenSSL's headers: apt-get install libssl-dev"
#endif

#include <openssl/evp.h>
