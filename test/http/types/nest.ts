import { Controller, Get, Module, UseGuards } from '@nestjs/common';
import type { Request } from 'express';
import { RateLimit, RateLimitGuard, RateLimitModule } from 'headgate/nest';

@Controller()
@UseGuards(RateLimitGuard)
@RateLimit({ limits: '5/min', key: (request: Request) => request.get('x-api-key') })
class Reports {
  @Get()
  @RateLimit(false)
  list() {}
}

@Module({
  imports: [
    RateLimitModule.forRoot(),
    RateLimitModule.forRoot({ tiers: { pro: '5/min' }, tier: 'pro', key: (request) => request.user?.id }),
    RateLimitModule.forRootAsync({ inject: ['RATE'], useFactory: async (limits: string) => ({ limits }) }),
  ],
  controllers: [Reports],
})
export class App {}

RateLimit({ limits: '9/calendar month', blockFor: ['1m', '1h'], forgetAfter: '7d' });

// @ts-expect-error Misspelt option.
RateLimit({ limts: '5/min' });
// @ts-expect-error Misspelt tier.
RateLimitModule.forRoot({ tiers: { pro: '5/min' }, tier: 'por' });
