// What the usual tests assume of later releases. None of it is anything that headgate calls.
import { BaseExceptionFilter } from '@nestjs/core';
import { Registry } from 'prom-client';

// Nest 10 gives its logger only an error's message, and the tests look there for the error.
BaseExceptionFilter.prototype.isExceptionObject = () => false;

// prom-client 14 has one format.
Registry.prototype.setContentType = () => {};
