import { routeUnder } from '../../../route-under.js';

export const runtime = 'edge';
export const GET = routeUnder('/edge');
export const POST = GET;
