#pragma once

#if !__has_include(<openssl/evp.h>)
#error "EndpointChecksums and EndpointSigning need OpenSSL's headers: apt-get install libssl-dev"
#endif

#include <openssl/evp.h>
#include <openssl/hmac.h>
