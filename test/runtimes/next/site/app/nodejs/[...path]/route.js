import { routeUnder } from '../../../route-under.js';

export const runtime = 'nodejs';
export const GET = routeUnder('/nodejs');
export const POST = GET;
